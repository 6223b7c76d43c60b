package broker

import (
	"log/slog"

	"example.com/tandem/impl/internal/tape"
)

// startRecording follows the making of the machine, and precedes its first input.
// It lists the machine's parts in the order in which they were added, for
// impl/replay to add them again.
func (b *Broker) startRecording(config Config, logger *slog.Logger) (err error) {
	if b.recorder, err = tape.Create(config.Record, int64(config.RecordBytes), logger); err != nil {
		return err
	}
	b.recorder.In("broker", tape.New, b.machine.Config())
	b.recorder.In("stock", tape.New, b.stock.config)
	switch d := b.durability; {
	case d.member != nil:
		b.recorder.In("cluster", tape.New, d.member.Config())
	case d.service != nil:
		b.recorder.In("queue", tape.New)
	default:
		b.recorder.In("no queue", tape.New)
	}
	b.recorder.In("inspect", tape.New)
	b.durability.Machine = b.recorder.Wrap(b.machine)
	b.stock.recorder, b.durability.recorder, b.inquiries.recorder = b.recorder, b.recorder, b.recorder
	return nil
}
