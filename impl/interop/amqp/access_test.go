package amqp

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/certtest"
)

func topics(patterns ...string) (allowed broker.Topics) {
	for _, pattern := range patterns {
		allowed.Allow = append(allowed.Allow, broker.Filter{Pattern: pattern})
	}
	return allowed
}

func user(name string, permissions broker.Permissions) broker.User {
	return broker.User{Name: name, Tokens: []string{name + "-has-a-long-secret"}, Permissions: permissions}
}

var admin = user("admin", broker.Permissions{Publish: broker.AllTopics(), Subscribe: broker.AllTopics(), Admin: broker.AllTopics()})

func (s *site) dialAs(u broker.User) *peer {
	return dial(s.t, "amqp://"+u.Name+":"+u.Tokens[0]+"@"+s.address)
}

func TestLogins(t *testing.T) {
	authority := certtest.NewAuthority()
	s := start(t, broker.Config{
		TLS: authority.Server(true), Gateways: broker.Gateways{AMQP: []string{"tls://127.0.0.1:0"}},
		Access: &broker.Access{Users: []broker.User{admin, {Name: "device", Permissions: admin.Permissions}}},
	})
	connection, err := amqp.DialTLS_ExternalAuth("amqps://"+s.address, authority.Client("device"))
	check(t, err)
	equal(t, "the confirm", opened(t, connection).confirmed("", "q", amqp.Publishing{UserId: "device"}), true)

	plain := startAnother(t, broker.Config{Access: &broker.Access{Users: []broker.User{admin}}})
	equal(t, "the confirm", plain.dialAs(admin).confirmed("", "q", amqp.Publishing{UserId: "admin"}), true)
	for _, login := range []string{"admin:wrong", "guest:guest"} {
		_, err := amqp.Dial("amqp://" + login + "@" + plain.address)
		refused(t, err, amqp.AccessRefused, "")
	}
	_, err = amqp.Dial("amqp://admin:" + admin.Tokens[0] + "@" + plain.address + "/missing")
	refused(t, err, amqp.NotAllowed, "vhost missing not found")
}

func TestPermissions(t *testing.T) {
	reader := user("reader", broker.Permissions{Subscribe: topics("prices/#")})
	worker := user("worker", broker.Permissions{Publish: topics("jobs", "$reply/+"), Subscribe: topics("jobs")})
	s := start(t, broker.Config{Access: &broker.Access{Users: []broker.User{admin, reader, worker}}})
	a, r, w := s.dialAs(admin), s.dialAs(reader), s.dialAs(worker)
	a.exchange("events", "fanout", nil)
	a.bound("jobs", "events", "", nil)
	a.queue("secret", nil)

	own, err := r.QueueDeclare("", false, true, true, false, nil)
	check(t, err)
	check(t, r.QueueBind(own.Name, "prices.#", "amq.topic", false, nil))
	deliveries := r.consume(own.Name, nil)
	a.send("amq.topic", "prices.eur", "a price")
	receives(t, deliveries, "a price")
	w.send("", own.Name, "a reply")
	receives(t, deliveries, "a reply")

	w.queue("jobs", nil)
	w.send("", "jobs", "own")
	w.holds("jobs", "own")
	equal(t, "the confirm", a.confirmed("events", "", persistent("routed")), true)
	w.holds("jobs", "routed")

	second := func(_ any, err error) error { return err }
	for what, err := range map[string]error{
		"binding to every topic":    r.another().QueueBind(own.Name, "#", "amq.topic", false, nil),
		"binding to an exchange":    r.another().QueueBind(own.Name, "", "events", false, nil),
		"binding another's queue":   r.another().QueueBind("jobs", "prices.#", "amq.topic", false, nil),
		"taking a name exclusively": second(r.another().QueueDeclare("orders", false, false, true, false, nil)),
		"creating a queue":          second(w.another().QueueDeclare("new", true, false, false, false, nil)),
		"creating an exchange":      w.another().ExchangeDeclare("new", "direct", true, false, false, false, nil),
		"deleting a queue":          second(w.another().QueueDelete("jobs", false, false, false)),
		"deleting an exchange":      w.another().ExchangeDelete("events", false, false),
		"consuming":                 second(w.another().Consume("secret", "", false, false, false, false, nil)),
		"purging":                   second(w.another().QueuePurge("secret", false)),
		"counting":                  second(w.another().QueueDeclarePassive("secret", false, false, false, false, nil)),
		"naming a dead-letter exchange": second(r.another().QueueDeclare("", false, false, true, false,
			amqp.Table{"x-dead-letter-exchange": "events"})),
	} {
		t.Run(what, func(t *testing.T) { refused(t, err, amqp.AccessRefused, "ACCESS_REFUSED") })
	}
	for _, to := range [][2]string{{"", "secret"}, {"events", ""}, {"amq.topic", "prices.eur"}} {
		other := w.another()
		other.send(to[0], to[1], "forbidden")
		other.closes(amqp.AccessRefused, "user worker")
	}
	copier := w.another()
	copier.publish("", "jobs", amqp.Publishing{Headers: amqp.Table{"BCC": []any{"secret"}}})
	copier.closes(amqp.AccessRefused, "user worker")

	smuggler, err := r.QueueDeclare("", false, false, true, false, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "secret", "x-message-ttl": 0})
	check(t, err)
	a.send("", smuggler.Name, "smuggled")
	eventually(t, "the dead letter was dropped", func() bool { return s.figure("dead_letters_dropped") == 1 })
	a.holds("secret")
}

func TestWithdrawnRightsTakeEffectAtOnce(t *testing.T) {
	worker := user("worker", broker.Permissions{Publish: topics("jobs"), Subscribe: topics("jobs")})
	config := broker.Config{Access: &broker.Access{Users: []broker.User{admin, worker}}}
	s := start(t, config)
	s.dialAs(admin).queue("jobs", nil)
	publisher := s.dialAs(worker)
	consumer, idle := publisher.another(), publisher.another()
	equal(t, "the confirm", publisher.confirmed("", "jobs", persistent("a")), true)
	receives(t, consumer.consume("jobs", nil), "a")

	config.Access = &broker.Access{Users: []broker.User{admin, user("worker", broker.Permissions{Publish: topics("other")})}}
	_, err := s.Reload(config)
	check(t, err)
	consumer.closes(amqp.AccessRefused, "user worker")
	publisher.send("", "jobs", "a")
	publisher.closes(amqp.AccessRefused, "user worker")

	config.Access = &broker.Access{Users: []broker.User{admin}}
	_, err = s.Reload(config)
	check(t, err)
	idle.closes(amqp.ConnectionForced, "has been removed")
}

// A user who is no admin purges by consuming, so the reload ends two consumers on one channel.
func TestAReloadDuringAPurgeEndsOnlyThatChannel(t *testing.T) {
	const backlog = 20_000
	config := broker.Config{Access: &broker.Access{Users: []broker.User{admin, user("worker", broker.Permissions{Subscribe: topics("jobs")})}}}
	s := start(t, config)
	a, w := s.dialAs(admin), s.dialAs(config.Access.Users[1])
	a.queue("jobs", nil)
	for range backlog {
		a.send("", "jobs", "a")
	}
	equal(t, "the confirm", a.confirmed("", "jobs", amqp.Publishing{}), true)
	check(t, w.Qos(1, 0, false))
	deliveries, err := w.Consume("jobs", "", false, false, false, false, nil)
	check(t, err)
	<-deliveries
	go func() { _, _ = w.QueuePurge("jobs", false) }() // It may finish, or be refused.
	for waiting := backlog; waiting == backlog; {
		waiting = a.waiting("jobs")
	}

	config.Access = &broker.Access{Users: []broker.User{admin, user("worker", broker.Permissions{})}}
	_, err = s.Reload(config)
	check(t, err)
	w.closes(amqp.AccessRefused, "user worker")
	equal(t, "the confirm", a.confirmed("", "jobs", amqp.Publishing{}), true)
}
