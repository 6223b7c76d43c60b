package interop

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/curvekey"
	"example.com/tandem/impl/porttest"
)

var brokerKey, writerKey, readerKey = curvekey.NewSecret(), curvekey.NewSecret(), curvekey.NewSecret()

// withLogins returns a broker's settings that take CURVE and PLAIN from the users of logins.py.
func withLogins() broker.Config {
	all := broker.AllTopics()
	user := func(name string, key curvekey.Key, rights broker.Permissions) broker.User {
		return broker.User{Name: name, Tokens: []string{name + "-token"}, CurveKeys: []string{key.Public().Z85()}, Permissions: rights}
	}
	return broker.Config{
		Stock: broker.Stock{CurveKey: brokerKey.Z85(), Mechanisms: []string{"curve", "plain"}},
		Access: &broker.Access{Users: []broker.User{
			user("writer", writerKey, broker.Permissions{Publish: broker.Topics{Allow: all.Allow, Deny: []broker.Filter{{Pattern: "secret"}}}}),
			user("reader", readerKey, broker.Permissions{Subscribe: all}),
		}},
	}
}

func (s *site) logins(name string, args ...string) (wait func()) {
	s.Helper()
	return s.python("logins.py", slices.Concat([]string{name, brokerKey.Public().Z85(), writerKey.Z85(), readerKey.Z85()}, args)...)
}

// journal is a broker's log.
type journal struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (j *journal) Write(line []byte) (int, error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.text.WriteString(strings.ReplaceAll(string(line), `\"`, `"`))
}

func (j *journal) String() string {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.text.String()
}

func newLoggedSite(t *testing.T, config broker.Config) (*site, *journal) {
	log := new(journal)
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	return newSite(t, config), log
}

func (s *site) awaitLog(log *journal, wanted string) {
	s.Helper()
	poll := time.NewTicker(time.Millisecond)
	defer poll.Stop()
	for ; !strings.Contains(log.String(), wanted); <-poll.C {
		if s.ctx.Err() != nil || s.Failed() {
			s.Fatalf("the log lacks %q:\n%s", wanted, log)
		}
	}
}

func TestFramesPassUnchangedUnderCurveAndPlain(t *testing.T) {
	inEveryMode(t, withLogins(), func(s *site) { s.logins("shapes")() })
}

func TestWithNoUsersAnyKeyOrPasswordWillDo(t *testing.T) {
	t.Parallel()
	newSite(t, broker.Config{Stock: withLogins().Stock}).logins("shapes")()
}

func TestAKeyGivesASocketItsUsersNameAndRights(t *testing.T) {
	inEveryMode(t, withLogins(), func(s *site) {
		sub := s.subscribe(s.connect(client.WithToken("reader-token")), "")
		s.logins("push_and_leave")
		for number := range 2000 {
			if m := s.receive(sub); m.Topic != "news" || m.Text() != fmt.Sprint(number) || m.Sender != "writer" {
				s.Fatalf("got %q on %q from %q in place of number %d", m.Payload, m.Topic, m.Sender, number)
			}
		}
	})
}

func TestABadLoginIsRefusedAsByLibzmqAndLoggedWithNoSecret(t *testing.T) {
	t.Parallel()
	s, log := newLoggedSite(t, withLogins())
	s.logins("refusals")()
	for _, cause := range []string{
		"no user has the CURVE key", `not a token of user "reader"`, "not one of the broker's users", "ZMQ_CURVE_SERVERKEY",
		"user writer has none of the rights that the xpub port is for",
	} {
		s.awaitLog(log, cause)
	}
	for _, secret := range []string{"hunter2", "-token", brokerKey.Z85()} {
		if strings.Contains(log.String(), secret) {
			t.Errorf("the log has %q:\n%s", secret, log)
		}
	}
}

func TestAMismatchOfMechanismsIsLoggedByName(t *testing.T) {
	t.Parallel()
	keyed, tokens := broker.Config{Stock: broker.Stock{CurveKey: brokerKey.Z85()}}, broker.Config{Access: withLogins().Access}
	for i := range tokens.Access.Users {
		tokens.Access.Users[i].CurveKeys = nil
	}
	for _, c := range []struct {
		config     broker.Config
		peer, want string
	}{
		{broker.Config{}, "CURVE", `the peer uses "CURVE", and this end takes only [NULL]`},
		{broker.Config{}, "PLAIN", `the peer uses "PLAIN", and this end takes only [NULL]`},
		{keyed, "NULL", `the peer uses "NULL", and this end takes only [CURVE]`},
		{keyed, "PLAIN", `the peer uses "PLAIN", and this end takes only [CURVE]`},
		{tokens, "CURVE", `the peer uses "CURVE", and this end takes only [NULL PLAIN]`},
		{tokens, "NULL", `the peer uses NULL, of the port's mechanisms [NULL PLAIN]: permission denied: a socket must log in`},
	} {
		s, log := newLoggedSite(t, c.config)
		s.logins("mismatch", c.peer)()
		s.awaitLog(log, c.want)
	}
}

func TestASocketOverItsUsersLimitLosesNoMessage(t *testing.T) {
	t.Parallel()
	config := withLogins()
	config.Limits.PerUser.Connections = 1
	s, log := newLoggedSite(t, config)
	s.logins("limit")()
	s.awaitLog(log, "user writer has its limit of 1 connections")
}

func TestAReloadEndsTheSocketsOfAWithdrawnKeyAndNoOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t, withLogins())
	now := s.subscribe(s.connect(client.WithToken("reader-token")), "now")
	wait := s.logins("withdrawn")
	s.receive(now)
	found, err := s.broker.Status(s.ctx, 100)
	s.must(err)
	if !slices.ContainsFunc(found.Peers, func(p client.PeerStatus) bool { return p.Kind == "pull" && p.User == "writer" }) {
		t.Errorf("the status does not name the PUSH socket's user: %+v", found.Peers)
	}
	s.config.Access.Users[1].CurveKeys = nil
	_, err = s.broker.Reload(s.config)
	s.must(err)
	wait()
}

func TestTapsLogInWithCurveAndPlain(t *testing.T) {
	t.Parallel()
	taps := []string{porttest.Reserve(t), porttest.Reserve(t), porttest.Reserve(t)}
	s, log := newLoggedSite(t, broker.Config{Stock: broker.Stock{CurveKey: brokerKey.Z85(), Taps: taps, TapLogins: map[string]broker.TapLogin{
		"":      {ServerKey: writerKey.Public().Z85()},
		taps[1]: {Name: "tandem", Password: "open sesame"},
		taps[2]: {},
	}}})
	native := s.connect()
	ready := s.subscribe(native, "ready")
	wait := s.logins("taps", taps...)
	s.receive(ready)
	s.awaitLog(log, `the peer uses "CURVE", and this end takes only [NULL]`)
	s.must(native.Publish(s.ctx, "done", nil))
	wait()
}
