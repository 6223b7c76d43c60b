package client

// MaxPayload returns the size in bytes of the largest payload that the broker
// allows. Publishing a larger one fails with ErrLimit.
func (c *Client) MaxPayload() int {
	c.host.LockStale()
	defer c.host.Unlock()
	return c.machine.Terms().PayloadBytes
}
