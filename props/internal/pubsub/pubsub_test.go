package pubsub

import (
	"testing"

	"pgregory.net/rapid"
)

func TestDeliveriesAndSeeksSurviveFaults(t *testing.T) { rapid.Check(t, Suite.Property) }

func TestEveryDialogue(t *testing.T) {
	for i, d := range dialogues {
		for _, cluster := range []bool{false, true} {
			if violation := Suite.Run(plan{Cluster: cluster, Dialogues: []uint{uint(i)}}, nil).Violation; violation != nil {
				t.Errorf("%s, with cluster %v: %v", d.title, cluster, violation)
				break
			}
		}
	}
}
