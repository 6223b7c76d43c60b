//go:build !linux

package address

import "errors"

var errNoCongestion = errors.New("it can be chosen only on Linux")

func setCongestion(uintptr, string) error { return errNoCongestion }

func probeCongestion(string) error { return errNoCongestion }
