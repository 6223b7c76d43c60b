package wire

import "fmt"

// Version is the version of the protocol, exchanged in Hello and Welcome.
const Version = 1

// Kind is the first byte of a frame. A peer ignores kinds that it does not
// know, so later versions may add more.
type Kind uint8

// The kinds of frame that live messaging uses. Kinds from 64 up belong to the
// broker's services.
const (
	KindHello Kind = iota + 1
	KindWelcome
	KindReady
	KindHeartbeat
	KindGoodbye

	KindRegister
	KindUnregister
	KindSubscribe
	KindUnsubscribe
	KindLookup
	KindLeave
	KindReply

	KindExpect
	KindForget
	KindIntroduce
	KindDismiss

	KindAttach
	KindAttached
	KindDetach
	KindEnded
	KindBatch
	KindCredit
	KindSync

	KindHold
	KindForward
	KindUnrouted

	KindRetire
	KindDetached
	KindRemind
	KindRevoke

	KindPiece
	KindPieces
	KindClock
	KindInbox
	KindOrphaned

	KindRetaining
	KindValues
	KindMoreValues

	KindBundle
)

var kindNames = [...]string{
	"", "Hello", "Welcome", "Ready", "Heartbeat", "Goodbye",
	"Register", "Unregister", "Subscribe", "Unsubscribe", "Lookup", "Leave", "Reply",
	"Expect", "Forget", "Introduce", "Dismiss",
	"Attach", "Attached", "Detach", "Ended", "Batch", "Credit", "Sync",
	"Hold", "Forward", "Unrouted",
	"Retire", "Detached", "Remind", "Revoke",
	"Piece", "Pieces", "Clock", "Inbox", "Orphaned",
	"Retaining", "Values", "MoreValues",
	"Bundle",
}

// String returns the name of the frame's type.
func (k Kind) String() string {
	if k > 0 && int(k) < len(kindNames) {
		return kindNames[k]
	}
	return fmt.Sprintf("kind %d", uint8(k))
}
