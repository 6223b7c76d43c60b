package amqp

import (
	"encoding/json"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/gatewaycall"
	"example.com/tandem/model/gateway/rabbit/definitions"
)

func changeVirtualHost(t *testing.T, c *client.Client, operation definitions.Operation, name string) {
	t.Helper()
	request := definitions.Request{Operation: operation}
	request.VirtualHosts = []definitions.VirtualHost{{Name: name}}
	body, err := json.Marshal(request)
	check(t, err)
	_, err = gatewaycall.Send(within(t), c, definitions.Gateway, body)
	check(t, err)
}

func TestVirtualHostsAreSeparateAndDurable(t *testing.T) {
	all := topics("amq.vhost/shop/#")
	tenant := user("tenant", broker.Permissions{Publish: all, Subscribe: all, Admin: all})
	config := broker.Config{Data: t.TempDir(), Access: &broker.Access{Users: []broker.User{admin, tenant}}}
	s := start(t, config)
	inShop := func() *peer { return dial(t, "amqp://tenant:"+tenant.Tokens[0]+"@"+s.address+"/shop") }
	native := s.native(client.WithToken(admin.Tokens[0]))
	changeVirtualHost(t, native, definitions.Create, "shop")
	root, shop := s.dialAs(admin), inShop()
	for _, p := range []*peer{root, shop} {
		p.bound("q", "amq.topic", "#", nil)
	}
	equal(t, "the confirm", root.confirmed("amq.topic", "k", persistent("root")), true)
	equal(t, "the confirm", shop.confirmed("amq.topic", "k", persistent("shop")), true)
	root.send("", "amq.vhost/shop/q", "by its native name")
	root.holds("q", "root")
	equal(t, "whether the native name can be used", root.hasQueue("amq.vhost/shop/q"), false)
	_, _, err := s.dialAs(tenant).Get("q", true)
	refused(t, err, amqp.AccessRefused, "user tenant")
	check(t, native.Close(within(t)))
	check(t, s.Close(within(t)))

	s = startAnother(t, config)
	native, shop = s.native(client.WithToken(admin.Tokens[0])), inShop()
	shop.send("amq.topic", "k", "again")
	shop.holds("q", "shop", "again")
	changeVirtualHost(t, native, definitions.Delete, "shop")
	shop.closes(amqp.ConnectionForced, "vhost 'shop' is deleted")
	changeVirtualHost(t, native, definitions.Create, "shop")
	equal(t, "whether the queue is left", inShop().hasQueue("q"), false)
}
