package cluster

import "fmt"

// quietLogger implements raft.Logger. The service logs what operators need in its
// own words, and a broken invariant of Raft's stays a panic.
type quietLogger struct{}

func (quietLogger) Debug(...any)            {}
func (quietLogger) Debugf(string, ...any)   {}
func (quietLogger) Info(...any)             {}
func (quietLogger) Infof(string, ...any)    {}
func (quietLogger) Warning(...any)          {}
func (quietLogger) Warningf(string, ...any) {}
func (quietLogger) Error(...any)            {}
func (quietLogger) Errorf(string, ...any)   {}

func (quietLogger) Fatal(values ...any)                 { panic(fmt.Sprint(values...)) }
func (quietLogger) Fatalf(format string, values ...any) { panic(fmt.Sprintf(format, values...)) }
func (quietLogger) Panic(values ...any)                 { panic(fmt.Sprint(values...)) }
func (quietLogger) Panicf(format string, values ...any) { panic(fmt.Sprintf(format, values...)) }
