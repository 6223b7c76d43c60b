// Package soak has one test, which runs a broker and many clients in processes of
// their own, with churn and frozen peers. By default it is brief; see
// docs/reference/measurements.md for the full run.
package soak
