package client

import "example.com/tandem/impl/internal/tape"

// WithRecording writes every input of the client's state machine to a file, for
// `tandem replay`. It stops, with a warning, at limitBytes; zero is 256 MiB. The
// file holds the messages, but no token or key. An earlier recording at the path
// is renamed to end in ".previous".
func WithRecording(path string, limitBytes int) Option { return recording{path, limitBytes} }

type recording struct {
	path       string
	limitBytes int
}

// applyToClient does nothing: the file is made last, once the settings are known to be good.
func (recording) applyToClient(*settings) {}

// startRecording returns nil unless the options ask for a recording.
func (s *settings) startRecording(options []Option) (*tape.Recorder, error) {
	var wanted recording
	for _, option := range options {
		if r, ok := option.(recording); ok {
			wanted = r
		}
	}
	recorder, err := tape.Create(wanted.path, int64(wanted.limitBytes), s.logger)
	recorder.In(tape.ClientTarget, tape.New, s.config)
	return recorder, err
}
