package broker_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/porttest"
	"example.com/tandem/impl/replay"
)

// These tests are of what all the gateways share. They speak MQTT 3.1.1, whose login is the shortest.

// The return codes of a CONNACK.
const (
	mqttAccepted      = 0
	mqttUnavailable   = 3
	mqttBadPassword   = 4
	mqttNotAuthorized = 5
)

// logIn returns a connection that has sent CONNECT, and the code of the answer.
func logIn(t *testing.T, b *broker.Broker, name, password string) (net.Conn, byte) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", brokertest.HostPort(b.Gateways().MQTT))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	body := []byte("\x00\x04MQTT\x04\xc2\x00\x00")
	for _, text := range []string{"", name, password} {
		body = append(append(body, 0, byte(len(text))), text...)
	}
	_, err = conn.Write(append([]byte{0x10, byte(len(body))}, body...))
	var answer [4]byte
	if err == nil {
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, err = io.ReadFull(conn, answer[:])
	}
	if err != nil || answer[0] != 0x20 {
		t.Fatalf("the answer to CONNECT is % x: %v", answer, err)
	}
	return conn, answer[3]
}

func withUsers(users ...broker.User) broker.Config {
	for i := range users {
		all := broker.AllTopics()
		users[i].Publish, users[i].Subscribe, users[i].Admin = all, all, all
	}
	return broker.Config{Access: &broker.Access{Users: users}, Gateways: broker.Gateways{MQTT: brokertest.AnyPort}}
}

func TestUnusableGatewaySettingsAreRefusedByName(t *testing.T) {
	plain, secure := broker.Gateways{AMQP: brokertest.AnyPort}, broker.Gateways{WebSocket: []string{"tls://127.0.0.1:0"}}
	for want, config := range map[string]broker.Config{
		"give --data DIR, or --in-memory": {Gateways: plain},
		"--tls-cert":                      {InMemory: true, Gateways: secure},
		"mutual TLS":                      {InMemory: true, Gateways: plain, TLS: certtest.NewAuthority().Server(true)},
		"no data directory":               {InMemory: true, Data: t.TempDir()},
		"needs at least":                  {InMemory: true, Limits: broker.Limits{InMemoryBytes: 1 << 10}},
		`stomp: invalid address "x"`:      {InMemory: true, Gateways: broker.Gateways{STOMP: []string{"x"}}},
	} {
		config.Listen, config.Logger = "127.0.0.1:0", slog.New(slog.DiscardHandler)
		if _, err := broker.Start(t.Context(), config); !errors.Is(err, broker.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAPasswordIsATokenOfTheUserThatIsNamed(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, withUsers(broker.User{Name: "ann", Tokens: []string{"a-token"}}, broker.User{Name: "default", Tokens: []string{"shared"}}))
	for login, accepted := range map[[2]string]bool{
		{"ann", "a-token"}: true, {"", "a-token"}: true, {"anybody", "shared"}: true,
		{"bob", "a-token"}: false, {"ann", "wrong"}: false, {"ann", ""}: false,
	} {
		_, code := logIn(t, b, login[0], login[1])
		if refused := code == mqttBadPassword || code == mqttNotAuthorized; accepted && code != mqttAccepted || !accepted && !refused {
			t.Errorf("%q is answered with %d", login, code)
		}
	}
}

func TestGatewaysCountTowardAUsersConnectionsAndEndWithItsToken(t *testing.T) {
	t.Parallel()
	config := withUsers(broker.User{Name: "ann", Tokens: []string{"old"}})
	config.Limits.PerUser.Connections = 1
	b := brokertest.Start(t, config)
	first, _ := logIn(t, b, "ann", "old")
	if _, code := logIn(t, b, "ann", "old"); code == mqttAccepted {
		t.Error("a second connection was accepted")
	}
	config.Access.Users[0].Tokens = []string{"new"}
	if _, err := b.Reload(config); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(first); err != nil {
		t.Errorf("the connection with the old token did not end: %v", err)
	}
	if _, code := logIn(t, b, "ann", "new"); code != mqttAccepted {
		t.Errorf("the new token is answered with %d", code)
	}
}

func TestAMemberWithNoLeaderSaysThatItIsUnavailable(t *testing.T) {
	t.Parallel()
	members := map[string]string{"a": porttest.Reserve(t), "b": porttest.Reserve(t), "c": porttest.Reserve(t)}
	b := brokertest.Start(t, broker.Config{
		Listen: members["a"], Data: t.TempDir(), Cluster: &broker.Cluster{Name: "a", Members: members, Bootstrap: true},
		Gateways: broker.Gateways{MQTT: brokertest.AnyPort},
	})
	if _, code := logIn(t, b, "", ""); code != mqttUnavailable {
		t.Errorf("the answer is %d", code)
	}
}

func TestARecordingHasNoPasswordAndRepeats(t *testing.T) {
	t.Parallel()
	const name, password = "somebody", "not-for-the-file"
	config := withUsers(broker.User{Name: name, Tokens: []string{password}})
	config.Record = filepath.Join(t.TempDir(), "recording")
	t.Run("record", func(t *testing.T) { logIn(t, brokertest.Start(t, config), name, password) })
	recorded, err := os.ReadFile(config.Record)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(recorded, []byte(name+"\x00\x10****")) || bytes.Contains(recorded, []byte(password)) {
		t.Error("the recording does not have the login with its password overwritten")
	}
	if _, err := replay.Run(t.Context(), bufio.NewReader(bytes.NewReader(recorded)), func(replay.Step) {}); err != nil {
		t.Error(err)
	}
}

func TestABrokerInMemoryRefusesMessagesAtItsSize(t *testing.T) {
	t.Parallel()
	const size = 32 << 20
	b := brokertest.Start(t, broker.Config{Limits: broker.Limits{InMemoryBytes: size}})
	c, err := client.Connect(t.Context(), b.Address())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close(t.Context())
	if _, err := c.CreateQueue(t.Context(), client.QueueConfig{Name: "q", CatchAll: true}); err != nil {
		t.Fatal(err)
	}
	payload, stored := make([]byte, 64<<10), 0
	for ; err == nil && stored < 2*size; stored += len(payload) {
		_, _ = rand.Read(payload)
		_, err = c.PublishConfirmed(t.Context(), client.Message{Topic: "t", Payload: payload})
	}
	if !errors.Is(err, client.ErrDiskFull) || stored < size/4 || stored > size {
		t.Fatalf("after %d bytes: %v", stored, err)
	}
	if _, err := c.Take(t.Context(), "q"); err != nil {
		t.Errorf("a full broker gives no message: %v", err)
	}
}

// A site can point its own name at a broker, and is then of the same origin.
func TestAPageCannotUseThePubSubPortOfAnOpenBroker(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, broker.Config{Gateways: broker.Gateways{PubSub: []string{"127.0.0.1:0"}}})
	url := strings.Replace(b.Gateways().PubSub[0], "tcp://", "http://", 1) + "/v1/projects/shop/topics/orders"
	for origin, want := range map[string]int{"http://site.example": http.StatusForbidden, "": http.StatusOK} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, url, strings.NewReader("{}"))
		if err != nil {
			t.Fatal(err)
		}
		request.Host, request.Close = "site.example", true
		request.Header.Set("Origin", origin)
		request.Header.Set("Authorization", "Bearer anything")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("with the origin %q the status is %d, want %d", origin, response.StatusCode, want)
		}
	}
}
