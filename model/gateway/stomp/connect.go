package stomp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/rabbit"
	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/message"
)

const (
	connectTime         = 10 * time.Second
	maxConnectBodyBytes = 1 << 10
	// A client's heartbeat intervals are brought within these.
	minHeartbeat, maxHeartbeat = time.Second, 24 * time.Hour
	// defaultLogin is the name and the passcode that RabbitMQ assumes.
	defaultLogin = "guest"
	// serverName begins as it does because clients look there to learn which broker's headers to use.
	serverName = "RabbitMQ/3.10.8 (compatible; Tandem)"
)

var (
	errNotConnected = fatalf("Illegal command", "You must log in using CONNECT first")
	errDisconnected = errors.New("the client disconnected")
)

func isConnect(f *frame.Frame) bool { return f.Command == "CONNECT" || f.Command == "STOMP" }

// Opening implements gateway.Opener.
func Opening(received []byte) gateway.Opening {
	reader := frame.Reader{MaxBodyBytes: maxConnectBodyBytes}
	f, used, err := reader.Next(received)
	if f != nil && !isConnect(f) {
		err = errNotConnected
	}
	opening := gateway.Opening{Err: err}
	if f != nil && err == nil {
		opening.Complete, opening.Name = true, f.Get("login")
		opening.Secret = findPasscode(received[frame.Padding(received) : used-len(f.Body)-1])
		opening.Decoded = []byte(f.Get("passcode"))
		opening.Default = opening.Name == defaultLogin && f.Get("passcode") == defaultLogin
	}
	opening.Refuse = func(reason error) []byte {
		if errors.Is(reason, message.ErrDenied) {
			reason = fatalf("Bad CONNECT", "Access refused for user '%.255s'\n", cmp.Or(opening.Name, defaultLogin))
		}
		return frame.Append(nil, frame.V10, asProblem(reason).frame())
	}
	return opening
}

func findPasscode(head []byte) []byte {
	_, rest, _ := bytes.Cut(head, []byte("\npasscode:"))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	return bytes.TrimLeft(bytes.TrimSuffix(line, []byte("\r")), " ")
}

// connect carries out the first frame, whose login has been proved.
func (c *client) connect() error {
	if !isConnect(c.frame) {
		return errNotConnected
	}
	version, err := chooseVersion(c.frame)
	if err != nil {
		return err
	}
	sends, wants, err := readHeartbeats(c.frame)
	if err != nil {
		return err
	}
	c.reader.Version, c.virtualHost = version, strings.Clone(c.gateway.chooseVirtualHost(c.frame.Get("host")))
	login := strings.Clone(cmp.Or(c.frame.Get("login"), c.conn.Peer.User, defaultLogin))
	broker, err := c.gateway.broker.Connect(c.conn.Peer, login, c.virtualHost, c)
	if err != nil {
		return fatalf("Bad CONNECT", "Virtual host '%.255s' access denied", c.virtualHost)
	}
	c.state, c.broker, c.channel, c.session = ready, broker, broker.Open(c), c.newSession()
	c.reader.MaxBodyBytes = broker.MaxBodyBytes()
	c.write(&frame.Frame{Command: "CONNECTED", Headers: []frame.Header{
		{Name: "server", Value: serverName},
		{Name: "session", Value: c.session},
		{Name: "heart-beat", Value: fmt.Sprintf("%d,%d", wants.Milliseconds(), sends.Milliseconds())},
		{Name: "version", Value: version.String()},
	}})
	// Both leave room for a late beat. RabbitMQ waits for between two intervals and three.
	c.sendEvery, c.silenceLimit = wants/2, sends*5/2
	c.conn.Env.WakeAt(c.conn.Env.Now)
	return nil
}

// disconnect ends the connection once all that the client has sent is safe, and all that it held has gone back.
func (c *client) disconnect() error {
	c.syncBy(c.broker.Finish, func() {
		c.acknowledge()
		c.close(errDisconnected)
	})
	return nil
}

func (c *client) newSession() string {
	random := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, c.conn.Env.Random()), c.conn.Env.Random())
	return "session-" + base64.RawURLEncoding.EncodeToString(random)
}

func chooseVersion(f *frame.Frame) (frame.Version, error) {
	offered := strings.Split(strings.ReplaceAll(cmp.Or(f.Get("accept-version"), frame.V10.String()), " ", ""), ",")
	for _, version := range []frame.Version{frame.V12, frame.V11, frame.V10} {
		if slices.Contains(offered, version.String()) {
			return version, nil
		}
	}
	return 0, fatalf("Version mismatch", "Supported versions are %s\n", supportedVersions)
}

// readHeartbeats returns the intervals at which the client is to send heartbeats, and to get them.
func readHeartbeats(f *frame.Frame) (sends, wants time.Duration, err error) {
	text := cmp.Or(f.Get("heart-beat"), "0,0")
	first, second, _ := strings.Cut(text, ",")
	sends, sendsOK := readInterval(first)
	wants, wantsOK := readInterval(second)
	if !sendsOK || !wantsOK {
		return 0, 0, fatalf("Bad CONNECT", "'heart-beat' must be two numbers of milliseconds, such as 10000,10000, and not %.40q\n", text)
	}
	return sends, wants, nil
}

func readInterval(text string) (interval time.Duration, ok bool) {
	milliseconds, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || milliseconds <= 0 {
		return 0, err == nil
	}
	return max(time.Duration(min(milliseconds, maxHeartbeat.Milliseconds()))*time.Millisecond, minHeartbeat), true
}

// chooseVirtualHost reads the host header. The standard has clients put the server's address there
// by default, and an address cannot be a misspelt virtual host.
func (g *Gateway) chooseVirtualHost(host string) string {
	_, err := netip.ParseAddr(host)
	if host == "" || (err == nil || host == "localhost") && !slices.Contains(g.broker.VirtualHosts(), host) {
		return rabbit.DefaultVirtualHost
	}
	return host
}
