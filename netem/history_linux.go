package netem

func (d *deployment) guarantees() []Check { return nil }
