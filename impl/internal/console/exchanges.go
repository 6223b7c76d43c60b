package console

import (
	"encoding/json"

	"example.com/tandem/impl/gatewaycall"
	"example.com/tandem/model/gateway/rabbit/definitions"
)

func listExchanges(r *request) (any, error) {
	var within definitions.Definitions
	if r.query.Has("vhost") {
		within.VirtualHosts = []definitions.VirtualHost{{Name: r.query.Get("vhost")}}
	}
	return r.callAMQP(definitions.List, within)
}

func createExchange(r *request) (any, error) { return r.changeExchange(definitions.Create) }
func deleteExchange(r *request) (any, error) { return r.changeExchange(definitions.Delete) }
func createBinding(r *request) (any, error)  { return r.changeBinding(definitions.Create) }
func deleteBinding(r *request) (any, error)  { return r.changeBinding(definitions.Delete) }

func (r *request) changeExchange(operation definitions.Operation) (any, error) {
	exchange := definitions.Exchange{Type: "direct", Durable: true}
	if err := r.decode(&exchange); err != nil {
		return nil, err
	}
	return r.callAMQP(operation, definitions.Definitions{Exchanges: []definitions.Exchange{exchange}})
}

func (r *request) changeBinding(operation definitions.Operation) (any, error) {
	binding := definitions.Binding{DestinationType: definitions.KindQueue}
	if err := r.decode(&binding); err != nil {
		return nil, err
	}
	return r.callAMQP(operation, definitions.Definitions{Bindings: []definitions.Binding{binding}})
}

func (r *request) callAMQP(operation definitions.Operation, subject definitions.Definitions) (any, error) {
	connected, err := r.connect()
	if err != nil {
		return nil, err
	}
	return gatewaycall.Call[json.RawMessage](r.ctx, connected, definitions.Gateway, definitions.Request{Operation: operation, Definitions: subject})
}
