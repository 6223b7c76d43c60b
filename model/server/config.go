package server

import (
	"cmp"
	"fmt"
	"time"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/gateway/mqtt"
	"example.com/tandem/model/gateway/zmq"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// Config is a broker's settings. Start from DefaultConfig.
type Config struct {
	// Seed must differ between incarnations: epochs and IDs follow from it.
	Seed uint64
	// Live is the settings of live messaging, and the terms and permissions
	// that every part shares.
	Live broker.Config
	// Stock is the settings for unmodified ZeroMQ sockets.
	Stock zmq.Config
	// Gateways is the ports of other protocols that the driver listens on. They need a disk.
	Gateways []machine.Port
	MQTT     mqtt.Config
	// Disk says that the driver carries out Disk, Post and Check effects. Without a
	// disk there are no queues and no backups.
	Disk bool
	// DiskTimeout is how long the disk may leave every request unanswered before it counts
	// as stuck. With zero the disk is not watched.
	DiskTimeout time.Duration
	// BackupPageBytes is the size of the pieces in which a backup travels. Zero is 1 MiB.
	BackupPageBytes int
	// Cluster, if set, makes the broker a member of one. It needs a disk.
	Cluster *cluster.Config
	// Shrink is as in machine.Env.
	Shrink uint8
}

// DefaultConfig returns the settings of a single broker in routing mode, with no disk.
func DefaultConfig() Config {
	return Config{Live: broker.DefaultConfig(), Stock: zmq.DefaultConfig(), MQTT: mqtt.DefaultConfig()}
}

// check returns an error that names the first unusable setting.
func (c Config) check() error {
	switch err := cmp.Or(c.Live.Check(), c.Stock.Check(), c.MQTT.Check()); {
	case err != nil:
		return err
	case c.DiskTimeout != 0 && (c.DiskTimeout < 100*time.Millisecond || c.DiskTimeout > time.Hour):
		return fmt.Errorf("%w: the disk timeout is %v; it must be from 100ms to 1h", message.ErrInvalid, c.DiskTimeout)
	case len(c.Gateways) > 0 && !c.Disk:
		return fmt.Errorf("%w: the %s port needs somewhere to keep sessions and queues; give --data DIR, or --in-memory for a trial", message.ErrInvalid, c.Gateways[0])
	case c.Cluster == nil:
		return nil
	case !c.Disk:
		return fmt.Errorf("%w: a member of a cluster needs a data directory", message.ErrInvalid)
	default:
		return c.Cluster.Check()
	}
}
