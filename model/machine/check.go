package machine

// CheckRequest is the body of a Check effect: a schema to compile, and payloads to
// check against it. Nobody knows beforehand what that costs, so the driver does it
// outside the machine, within limits on time and memory.
//
// A machine has at most two requests in progress, one of them brief. The driver works
// on both at once, so that a costly check delays no cheap one.
type CheckRequest struct {
	Schema Schema
	// Payloads is empty if the schema is only to be compiled. The driver must not change them.
	Payloads []Payload
	// Brief has the driver give up early, with Deferred, on a payload that takes long.
	Brief bool
}

// Schema is what a driver needs to know of a durable.Schema.
type Schema struct{ Type, Definition, Message string }

// Payload is one message's bytes, and their content type.
type Payload struct {
	Data        []byte
	ContentType string
}

// CheckResult is the body of a Checked event. It has the verdicts on the first payloads,
// and at least one. The driver leaves the rest undone when the request has had its share
// of time. A request with no payloads has one verdict, which is on the schema.
type CheckResult struct{ Verdicts []Verdict }

// Verdict is the result of one check. Cause is set unless the outcome is Valid or Deferred.
type Verdict struct {
	Outcome Outcome
	Cause   string
}

// Outcome says how a check ended.
type Outcome uint8

// The outcomes.
const (
	Valid     Outcome = iota + 1 // The payload fits, or the schema compiles.
	Invalid                      // It does not.
	OverLimit                    // Finding out would cost more than is allowed.
	Failed                       // The driver could not make the check, through no fault of the input.
	Deferred                     // A brief request was not enough.
)
