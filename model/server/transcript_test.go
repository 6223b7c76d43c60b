package server_test

import (
	"testing"

	"example.com/tandem/model/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t, nil) }
