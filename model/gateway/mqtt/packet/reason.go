package packet

import "fmt"

// Reason is a reason code of MQTT 5. The encoders put it in an older version's terms.
type Reason uint8

// The reasons that Tandem gives or acts on. A granted subscription's is its QoS.
const (
	Success            Reason = 0x00
	NoSuchSubscription Reason = 0x11
	WithWill           Reason = 0x04
	Unspecified        Reason = 0x80
	Malformed          Reason = 0x81
	ProtocolError      Reason = 0x82
	UnsupportedVersion Reason = 0x84
	BadClientID        Reason = 0x85
	BadLogin           Reason = 0x86
	NotAuthorized      Reason = 0x87
	Unavailable        Reason = 0x88
	Busy               Reason = 0x89
	ShuttingDown       Reason = 0x8b
	BadAuthentication  Reason = 0x8c
	KeepAliveTimeout   Reason = 0x8d
	TakenOver          Reason = 0x8e
	BadFilter          Reason = 0x8f
	BadTopic           Reason = 0x90
	NoSuchPacketID     Reason = 0x92
	OverReceiveMaximum Reason = 0x93
	BadAlias           Reason = 0x94
	TooLarge           Reason = 0x95
	OverQuota          Reason = 0x97
	BadPayload         Reason = 0x99
)

// Failed reports whether the reason is one of failure.
func (r Reason) Failed() bool { return r >= Unspecified }

// returnCodes is the reasons for which an older CONNACK has a code, at that code's position.
var returnCodes = []Reason{Success, UnsupportedVersion, BadClientID, Unavailable, BadLogin, NotAuthorized}

// Error is a fault that MQTT has a reason code for.
type Error struct {
	Reason Reason
	Text   string
}

func (e *Error) Error() string { return e.Text }

// Errorf returns an Error.
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}
