package stomp

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func TestPythonsClientRunsUnchanged(t *testing.T) {
	t.Parallel()
	if err := exec.CommandContext(bounded(t), "/usr/bin/python3", "-c", "import stomp").Run(); err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("this test needs python3-stomp: %v", err)
	} else if err != nil {
		t.Skipf("this test needs python3-stomp: %v", err)
	}
	command := exec.CommandContext(bounded(t), "/usr/bin/python3", "testdata/session.py", startSite(t, broker.Config{}).stomp)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestTopicsAreSharedWithNativeClients(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t, broker.Config{}), bounded(t)
	native, p := s.native(t), connect(t, s.stomp)
	sub, err := native.Subscribe(ctx, "orders/#")
	must(t, err)
	p.request("SEND", "from STOMP", "destination:/topic/orders.new", "content-type:text/plain", "correlation-id:7", "region:eu")
	m, err := sub.Receive(ctx)
	must(t, err)
	if m.Topic != "orders/new" || m.Text() != "from STOMP" || m.ContentType != "text/plain" || m.CorrelationID != "7" || m.Attributes["region"] != "eu" {
		t.Errorf("the native client got %+v", m)
	}

	p.request("SUBSCRIBE", "", "id:1", "destination:/topic/prices.*")
	_, err = native.PublishMessage(ctx, client.Message{
		Topic: "prices/eur", Payload: []byte("1.08"), ContentType: "text/plain",
		Attributes: map[string]string{"note": "a\nsubscription:2\n\n\x00", "subscription": "forged"},
	})
	must(t, err)
	p.expectMessage("1.08", "destination:/topic/prices.eur", "subscription:1", "content-type:text/plain", "note:a\nsubscription:2\n\n\uFFFD")
}

func TestQueuesAreSharedWithNativeClients(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t, broker.Config{}), bounded(t)
	native, p := s.native(t), connect(t, s.stomp)
	_, err := native.CreateQueue(ctx, client.QueueConfig{Name: "jobs", MaxMessages: 1})
	must(t, err)
	p.request("SEND", "first", "destination:/queue/jobs", "persistent:true")
	if q, err := native.Queue(ctx, "jobs"); err != nil || q.Messages != 1 {
		t.Errorf("the queue is %+v, %v", q, err)
	}
	// The refused message asks for no receipt, and the DISCONNECT's must not vouch for it.
	p.write(text("SEND", "second", "destination:/queue/jobs") + text("DISCONNECT", "", "receipt:bye"))
	p.expectEnd("precondition_failed")

	p = connect(t, s.stomp)
	p.request("SUBSCRIBE", "", "id:1", "destination:/queue/jobs", "ack:client")
	p.request("ACK", "", "id:"+p.expectMessage("first").Get("ack"))
	if q, err := native.Queue(ctx, "jobs"); err != nil || q.Messages != 0 {
		t.Errorf("after the ACK, the queue is %+v, %v", q, err)
	}
}

func TestRabbitMQsWebSocketPathNeedsNoSubprotocol(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t, broker.Config{}), bounded(t)
	ws, _, err := websocket.Dial(ctx, "ws://"+s.webSocket+"/ws", nil)
	must(t, err)
	defer func() { _ = ws.CloseNow() }()
	must(t, ws.Write(ctx, websocket.MessageText, []byte(text("CONNECT", "", "accept-version:1.2"))))
	_, answer, err := ws.Read(ctx)
	must(t, err)
	if !strings.HasPrefix(string(answer), "CONNECTED\n") {
		t.Errorf("the answer is %q", answer)
	}
}

func TestEachWebSocketMessageIsOneFrame(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t, broker.Config{}), bounded(t)
	ws, _, err := websocket.Dial(ctx, "ws://"+s.webSocket+"/stomp", &websocket.DialOptions{Subprotocols: []string{"v12.stomp"}})
	must(t, err)
	defer func() { _ = ws.CloseNow() }()
	if ws.Subprotocol() != "v12.stomp" {
		t.Errorf("the subprotocol is %q", ws.Subprotocol())
	}
	// A client may cut its frames anywhere.
	stream := text("CONNECT", "", "accept-version:1.2", "heart-beat:0,1000") + text("SUBSCRIBE", "", "id:1", "destination:/queue/web", "receipt:1") +
		text("SEND", "text", "destination:/queue/web") + text("SEND", "\xff\x00\n", "destination:/queue/web", "content-length:3")
	must(t, ws.Write(ctx, websocket.MessageText, []byte(stream[:20])))
	must(t, ws.Write(ctx, websocket.MessageBinary, []byte(stream[20:])))
	for _, want := range []struct {
		kind           websocket.MessageType
		prefix, suffix string
	}{
		{websocket.MessageText, "CONNECTED\n", "version:1.2\n\n\x00\n"},
		{websocket.MessageText, "RECEIPT\n", "receipt-id:1\n\n\x00\n"},
		{websocket.MessageText, "MESSAGE\n", "\n\ntext\x00\n"},
		{websocket.MessageBinary, "MESSAGE\n", "\n\n\xff\x00\n\x00\n"},
		{websocket.MessageText, "\n", "\n"},
	} {
		kind, data, err := ws.Read(ctx)
		for err == nil && string(data) == "\n" && want.prefix != "\n" { // A slow machine has time for an early heartbeat.
			kind, data, err = ws.Read(ctx)
		}
		must(t, err)
		if kind != want.kind || !strings.HasPrefix(string(data), want.prefix) || !strings.HasSuffix(string(data), want.suffix) {
			t.Fatalf("got %v %q, want %v", kind, data, want)
		}
	}
}

func TestLoginsAndPermissionsApply(t *testing.T) {
	t.Parallel()
	all, prices := broker.AllTopics(), broker.Topics{Allow: []broker.Filter{{Pattern: "prices/#"}}}
	s := startSite(t, broker.Config{Access: &broker.Access{Users: []broker.User{
		{Name: "admin", Tokens: []string{`admin:token\with-escapes`}, Permissions: broker.Permissions{Publish: all, Subscribe: all, Admin: all}},
		{Name: "viewer", Tokens: []string{"the-viewers-own-token"}, Permissions: broker.Permissions{Subscribe: prices}},
	}}})
	for _, login := range [][]string{nil, {"login:viewer", "passcode:wrong"}, {"login:admin", "passcode:the-viewers-own-token"}} {
		p := dial(t, s.stomp)
		p.send("CONNECT", "", login...)
		p.expectEnd("Bad CONNECT")
	}
	viewer := func() *peer { return connect(t, s.stomp, "login:viewer", "passcode:the-viewers-own-token") }
	admin, reader := connect(t, s.stomp, "login:admin", `passcode:admin\ctoken\\with-escapes`), viewer()
	reader.request("SUBSCRIBE", "", "id:1", "destination:/topic/prices.*")
	admin.request("SEND", "secret", "destination:/queue/payroll")
	for _, refused := range []string{
		text("SEND", "forged", "destination:/topic/prices.eur"),
		text("SEND", "forged", "destination:/queue/payroll"),
		text("SUBSCRIBE", "", "id:1", "destination:/topic/#"),
		text("SUBSCRIBE", "", "id:1", "destination:/queue/payroll"),
		text("SUBSCRIBE", "", "id:1", "destination:/queue/new"),
	} {
		p := viewer()
		p.write(refused)
		p.expectEnd("access_refused")
	}
	admin.request("SEND", "1.08", "destination:/topic/prices.eur", "user-id:admin")
	reader.expectMessage("1.08", "user-id:admin")
}

func TestBadClientsCostABystanderNothing(t *testing.T) {
	t.Parallel()
	s := startSite(t, broker.Config{})
	bystander, stuck := connect(t, s.stomp), connect(t, s.stomp)
	bystander.request("SUBSCRIBE", "", "id:1", "destination:/topic/shared")
	stuck.request("SUBSCRIBE", "", "id:1", "destination:/topic/shared")
	for _, bad := range []struct{ data, summary string }{
		{"SEND\ncontent-length:2000000000\n\n", "Frame too large"},
		{"SEND\nk:" + strings.Repeat("v", 64<<10), "Frame too large"},
		{"SEND" + strings.Repeat("\nk:v", 1000) + "\n\n", "Frame too large"},
		{"GET / HTTP/1.1\r\nnot a header\r\n\r\n", "Malformed frame"},
	} {
		for _, p := range []*peer{dial(t, s.stomp), connect(t, s.stomp)} {
			p.write(bad.data)
			p.expectEnd(bad.summary)
		}
	}
	// This is more than the sockets of the client that has stopped reading can hold.
	sender, body := connect(t, s.stomp), strings.Repeat("x", 1<<20)
	for range 16 {
		sender.request("SEND", body, "destination:/topic/shared")
		bystander.expectMessage(body)
	}
	for range 16 {
		stuck.expectMessage(body)
	}
}

func TestAClientThatSendsAndHangsUpLosesNothing(t *testing.T) {
	t.Parallel()
	const count = 5000
	s := startSite(t, broker.Config{Data: t.TempDir()})
	var stream strings.Builder
	for i := range count {
		stream.WriteString(text("SEND", strconv.Itoa(i), "destination:/queue/hasty", "persistent:true"))
	}
	sender := connect(t, s.stomp)
	sender.write(stream.String())
	must(t, sender.conn.Close())
	p := connect(t, s.stomp)
	p.send("SUBSCRIBE", "", "id:1", "destination:/queue/hasty")
	for i := range count {
		p.expectMessage(strconv.Itoa(i))
	}
	status, err := s.Status(bounded(t), 10)
	must(t, err)
	figures := map[string]float64{}
	for _, section := range status.Sections {
		for _, figure := range section.Figures {
			figures[section.Name+" "+figure.Name] = figure.Value
		}
	}
	if figures["stomp received"] != count || figures["stomp delivered"] != count || figures["stomp subscriptions"] != 1 || figures["stomp abandoned_bytes"] != 0 {
		t.Errorf("the figures are %v", figures)
	}
}

// BenchmarkThroughAQueue has one client send to a queue as fast as it can, and another take from it.
func BenchmarkThroughAQueue(b *testing.B) {
	for _, persistent := range []bool{false, true} {
		b.Run(fmt.Sprint("persistent=", persistent), func(b *testing.B) {
			s := startSite(b, broker.Config{Data: b.TempDir()})
			sender, receiver := connect(b, s.stomp), connect(b, s.stomp)
			receiver.request("SUBSCRIBE", "", "id:1", "destination:/queue/bench")
			const batch = 100
			data := []byte(strings.Repeat(text("SEND", strings.Repeat("x", 100), "destination:/queue/bench", fmt.Sprint("persistent:", persistent)), batch))
			start := time.Now()
			go func() {
				for sent := 0; sent < b.N; sent += batch {
					_, _ = sender.conn.Write(data) // The receiver notices a failure.
				}
			}()
			for range b.N {
				receiver.expect("MESSAGE")
			}
			b.ReportMetric(float64(b.N)/time.Since(start).Seconds(), "msg/s")
		})
	}
}
