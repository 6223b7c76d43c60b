package mqtt

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"
	pahov3 "github.com/eclipse/paho.mqtt.golang"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
	"example.com/tandem/impl/certtest"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/gateway/mqtt/packet"
)

const user, token = "ann", "a-token-that-is-long-enough"

// site is a broker that has a user, and a port of each kind.
type site struct {
	authority         *certtest.Authority
	caFile            string
	tcp, tls, ws, wss string
}

func newSite(t *testing.T) *site {
	const secureAnyPort = "tls://127.0.0.1:0"
	s := &site{authority: certtest.NewAuthority(), caFile: filepath.Join(t.TempDir(), "ca.pem")}
	public, _ := certtest.PEM(s.authority.Certificate)
	must(t, os.WriteFile(s.caFile, []byte(public), 0o600))
	all := broker.Permissions{Publish: broker.AllTopics(), Subscribe: broker.AllTopics()}
	b, address := start(t, broker.Config{
		TLS: s.authority.Server(false), Access: &broker.Access{Users: []broker.User{{Name: user, Tokens: []string{token}, Permissions: all}}},
		Gateways: broker.Gateways{MQTT: []string{secureAnyPort}, WebSocket: []string{brokertest.AnyPort[0], secureAnyPort}},
	})
	ports := b.Gateways()
	s.tcp, s.tls, s.ws, s.wss = address, brokertest.HostPort(ports.MQTT[1:]), brokertest.HostPort(ports.WebSocket), brokertest.HostPort(ports.WebSocket[1:])
	return s
}

func (s *site) mosquitto(t *testing.T, program string, secure bool, arguments ...string) *exec.Cmd {
	if _, err := exec.LookPath(program); err != nil {
		t.Skip("this test needs Debian's mosquitto-clients")
	}
	address := s.tcp
	if secure {
		address, arguments = s.tls, append(arguments, "--cafile", s.caFile)
	}
	host, port, _ := net.SplitHostPort(address)
	command := exec.CommandContext(deadline(t), program, append([]string{"-h", host, "-p", port, "-u", user, "-P", token}, arguments...)...)
	command.Env = append(os.Environ(), "XDG_CONFIG_HOME="+t.TempDir()) // Its files of options could name another broker.
	command.Stderr = t.Output()
	return command
}

func TestMosquittosClientsExchangeMessages(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for i, c := range []struct {
		version, qos string
		secure       bool
	}{{"31", "1", false}, {"311", "0", false}, {"311", "2", true}, {"5", "1", true}, {"5", "2", false}} {
		t.Run(fmt.Sprintf("version %s at QoS %s", c.version, c.qos), func(t *testing.T) {
			t.Parallel()
			const count = 50
			options := []string{"-V", c.version, "-q", c.qos, "-t", fmt.Sprint("room ", i, "/temp.c")}
			must(t, s.mosquitto(t, "mosquitto_pub", c.secure, append(options, "-r", "-m", "retained")...).Run())
			subscriber := s.mosquitto(t, "mosquitto_sub", c.secure, append(options, "-C", fmt.Sprint(count+1))...)
			output, err := subscriber.StdoutPipe()
			must(t, err)
			must(t, subscriber.Start())
			defer func() { _, _ = subscriber.Process.Kill(), subscriber.Wait() }()
			lines := bufio.NewScanner(output)
			expect := func(want string) {
				if !lines.Scan() || lines.Text() != want {
					t.Fatalf("got %q, want %q", lines.Text(), want)
				}
			}
			expect("retained") // It also shows that the subscription is in effect.
			must(t, s.mosquitto(t, "mosquitto_pub", c.secure, append(options, "-m", "live", "--repeat", fmt.Sprint(count))...).Run())
			for range count {
				expect("live")
			}
		})
	}
}

func TestPahosPythonClientWorksOnEveryTransport(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if exec.CommandContext(deadline(t), python, "-c", "import paho.mqtt.client").Run() != nil {
		t.Skip("this test needs Debian's python3-paho-mqtt")
	}
	s := newSite(t)
	output, err := exec.CommandContext(deadline(t), python, "testdata/transports.py", s.tcp, s.tls, s.ws, s.wss, s.caFile, user, token).CombinedOutput()
	if err != nil || strings.Count(string(output), "ok ") != 8 {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestPahosGoClientWorksOnEveryTransport(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for name, url := range map[string]string{"tcp": "tcp://" + s.tcp, "tls": "tls://" + s.tls, "ws": "ws://" + s.ws + "/mqtt", "wss": "wss://" + s.wss + "/ws"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, got := deadline(t), make(chan pahov3.Message, 10)
			await := func(token pahov3.Token) {
				t.Helper()
				if !token.WaitTimeout(patience) || token.Error() != nil {
					t.Fatalf("a call has not succeeded: %v", token.Error())
				}
			}
			c := pahov3.NewClient(pahov3.NewClientOptions().AddBroker(url).SetUsername(user).SetPassword(token).SetTLSConfig(s.authority.Client("")))
			await(c.Connect())
			defer c.Disconnect(0)
			await(c.Subscribe(name+"/+", packet.MaxQoS, func(_ pahov3.Client, m pahov3.Message) { got <- m }))
			for qos := range byte(3) {
				payload := strings.Repeat("x", 100_000*int(qos))
				await(c.Publish(name+"/a", qos, false, payload))
				select {
				case m := <-got:
					if m.Qos() != qos || string(m.Payload()) != payload {
						t.Errorf("got %d bytes at QoS %d, want %d at %d", len(m.Payload()), m.Qos(), len(payload), qos)
					}
				case <-ctx.Done():
					t.Fatal("no message has come")
				}
			}
		})
	}
}

func TestPahosVersion5ClientAnswersANativeRequest(t *testing.T) {
	t.Parallel()
	b, address := start(t, broker.Config{})
	ctx := deadline(t)
	answer := func(request paho.PublishReceived) (bool, error) {
		asked := request.Packet.Properties
		properties := &paho.PublishProperties{CorrelationData: asked.CorrelationData, ContentType: asked.ContentType, User: asked.User}
		_, err := request.Client.Publish(ctx, &paho.Publish{Topic: asked.ResponseTopic, Payload: []byte("pong"), Properties: properties})
		return true, err
	}
	responder := paho.NewClient(paho.ClientConfig{Conn: dial(t, address).conn, OnPublishReceived: []func(paho.PublishReceived) (bool, error){answer}})
	connack, err := responder.Connect(ctx, &paho.Connect{CleanStart: true, KeepAlive: 600})
	must(t, err)
	defer func() { _ = responder.Disconnect(&paho.Disconnect{}) }()
	if p := connack.Properties; p.AssignedClientID == "" || p.ServerKeepAlive == nil || *p.ServerKeepAlive != 60 {
		t.Errorf("the CONNACK has %+v", p)
	}
	_, err = responder.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "ping", QoS: 1}}})
	must(t, err)
	reply, err := native(t, b.Address()).RequestMessage(ctx, client.Message{Topic: "ping", ContentType: "text/plain", Attributes: map[string]string{"a": "b"}})
	must(t, err)
	if reply.Text() != "pong" || reply.ContentType != "text/plain" || reply.Attributes["a"] != "b" {
		t.Errorf("the reply is %+v", reply)
	}
}
