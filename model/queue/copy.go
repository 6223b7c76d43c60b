package queue

// What those who copy the state, for a snapshot or a backup, need of the service.

// Generation changes whenever the disk is reopened, which lets its views go.
func (s *Service) Generation() uint64 { return s.disk.awaited }

// Empty reports whether the state is loaded and has no queue, topic or schema.
func (s *Service) Empty() bool { return s.ledger != nil && s.ledger.Empty() }

// Trouble returns why the disk cannot be used, once that has lasted.
func (s *Service) Trouble() string { return s.disk.refusal.Text }
