// Package calibrate measures the constants that a prediction needs, with four
// small fixed probes in the lab. It never sees a user's scenario.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package calibrate
