package access

// KeyedBit is set in every client ID that is the hash of a key. A secured broker
// takes such an ID only with proof, so a client that has no key, such as a stock
// DEALER, picks one without the bit and cannot pose as a client that has.
const KeyedBit = 1 << 63
