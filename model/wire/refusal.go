package wire

import (
	"errors"

	"example.com/tandem/model/message"
)

// codes lists, by number, the errors that errors.Is still recognizes after they
// have crossed the wire. Code 0 is success, and code 1 is any other error.
var codes = [...]error{
	2: message.ErrInvalid,
	3: message.ErrLimit,
	4: message.ErrDenied,
	5: message.ErrVersion,
	6: ErrMalformed,
}

// maxRefusalBytes bounds the text, which may quote a peer's input.
const maxRefusalBytes = 1024

// Refusal is an error as it crosses the wire. The zero value is success.
type Refusal struct {
	Code uint8
	Text string
}

// Refuse returns the wire form of err, which may be nil.
func Refuse(err error) Refusal {
	if err == nil {
		return Refusal{}
	}
	text := err.Error()
	refusal := Refusal{Code: 1, Text: text[:min(len(text), maxRefusalBytes)]}
	for code, known := range codes {
		if known != nil && errors.Is(err, known) {
			refusal.Code = uint8(code)
		}
	}
	return refusal
}

// Err returns the error that r stands for, or nil.
func (r Refusal) Err() error {
	if r.Code == 0 {
		return nil
	}
	return refusedError(r)
}

// Refusal codes a refusal.
func (c *Codec) Refusal(field *Refusal) {
	Uint(c, &field.Code)
	c.String(&field.Text)
}

type refusedError Refusal

func (e refusedError) Error() string { return e.Text }

func (e refusedError) Unwrap() error {
	if int(e.Code) < len(codes) {
		return codes[e.Code]
	}
	return nil
}
