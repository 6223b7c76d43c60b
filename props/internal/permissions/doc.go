// Package permissions checks, in the simulator, that a broker's rules hold
// whatever the timing and whatever a client tries:
//
//   - no byte of a message, and no topic's name, reaches a client that may not
//     have it;
//   - every message delivered comes from a user that may publish it, and names
//     that user as its sender;
//   - a direct link ends once the broker no longer vouches for either side;
//   - with no fault, everything that the rules permit is delivered.
package permissions
