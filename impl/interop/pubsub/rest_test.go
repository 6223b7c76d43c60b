package pubsub

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/brokertest"
)

// rest makes a request such as "GET topics", and returns the status and the body with no spaces.
func rest(ctx context.Context, address, token, request, body string) (string, error) {
	verb, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(ctx, verb, "http://"+address+"/v1/"+project+"/"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	var compact bytes.Buffer
	if err == nil {
		err = json.Compact(&compact, text)
	}
	return fmt.Sprint(response.StatusCode, " ", &compact), err
}

var dialogue = [][3]string{
	{"PUT topics/orders", "", `200 {"name":"projects/shop/topics/orders"}`},
	{"PUT topics/orders", "{}", `409 {"error":{"code":409,"message":"Resource already exists in the project (resource=orders).","status":"ALREADY_EXISTS"}}`},
	{"PUT topics/other", `{"labels": {"a": "b"}}`, `"labels":{"a":"b"}`},
	{"PATCH topics/other", `{"topic": {"messageRetentionDuration": "600s"}, "updateMask": "labels,message_retention_duration"}`, `other","messageRetentionDuration":"600s"}`},
	{"PATCH topics/other?updateMask=messageRetentionDuration", `{"topic": {}}`, `200 {"name":"projects/shop/topics/other"}`},
	{"GET topics?pageSize=1&alt=json", "", `{"topics":[{"name":"projects/shop/topics/orders"}],"nextPageToken":"`},
	{"GET topics?pageSize=many", "", `"status":"INVALID_ARGUMENT"`},
	{"PUT subscriptions/billing", `{"topic": "projects/shop/topics/orders", "ackDeadlineSeconds": 600}`, `"ackDeadlineSeconds":600`},
	{"GET topics/orders/subscriptions", "", `200 {"subscriptions":["projects/shop/subscriptions/billing"]}`},
	{"POST subscriptions/billing:pull", `{"maxMessages": 1, "returnImmediately": true}`, `200 {}`},
	{"POST topics/orders:publish", `{"messages": [{"data": "aGk=", "attributes": {"a": "b"}}]}`, `200 {"messageIds":["`},
	{"POST topics/orders:publish", `{"messages": [{}]}`, `400 {"error":{"code":400,"message":"One or more messages`},
	{"POST topics/orders:publish", `{"messages": [{"colour": 1}]}`, `colour`},
	{"POST topics/orders:publish", `{`, `"status":"INVALID_ARGUMENT"`},
	{"POST subscriptions/billing:pull", `{"maxMessages": 1}`, `"message":{"data":"aGk=","attributes":{"a":"b"},"messageId":"`},
	{"POST subscriptions/billing:seek", `{"time": "2200-01-01T00:00:00Z"}`, `200 {}`},
	{"PUT snapshots/now", `{"subscription": "projects/shop/subscriptions/billing"}`, `"expireTime"`},
	{"POST schemas?schemaId=text", `{"type": "AVRO", "definition": "\"string\""}`, `200 {"name":"projects/shop/schemas/text","type":"AVRO"`},
	{"GET schemas/text:listRevisions?view=FULL", "", `"definition"`},
	{"GET schemas?view=2", "", `"definition"`},
	{"GET topics/orders:getIamPolicy", "", `501 {"error":{"code":501,`},
	{"GET nothing", "", `404 {"error":{"code":404,`},
	{"DELETE topics/orders", "", `200 {}`},
	{"GET topics/orders", "", `404 {"error":{"code":404,"message":"Resource not found (resource=orders).","status":"NOT_FOUND"}}`},
}

func TestREST(t *testing.T) {
	p := start(t, broker.Config{})
	root, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(must(http.NewRequestWithContext(p.ctx, http.MethodGet, "http://"+p.address, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer root.Body.Close()
	p.equal(string(must(io.ReadAll(root.Body))), "Ok\n")
	for _, line := range dialogue {
		if got, err := rest(p.ctx, p.address, "any", line[0], line[1]); err != nil || !strings.Contains(got, line[2]) {
			t.Errorf("%s %s: got %s and %v, want %s", line[0], line[1], got, err, line[2])
		}
	}
}

func pushesOrWaits(request, body string) bool {
	return strings.Contains(body, "ush") || strings.Contains(body, `\u`) || strings.HasSuffix(request, ":pull")
}

// FuzzREST sends any body to each route. It leaves out push endpoints, so that the broker posts nowhere.
func FuzzREST(f *testing.F) {
	for i, line := range dialogue {
		if !pushesOrWaits(line[0], line[1]) {
			f.Add(uint(i), line[1])
		}
	}
	b := brokertest.Start(f, broker.Config{Gateways: broker.Gateways{PubSub: brokertest.AnyPort}, Logger: slog.New(slog.DiscardHandler)})
	f.Fuzz(func(t *testing.T, route uint, body string) {
		request := dialogue[route%uint(len(dialogue))][0]
		if pushesOrWaits(request, body) {
			t.Skip("the request could push, or wait for a message")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		got, err := rest(ctx, brokertest.HostPort(b.Gateways().PubSub), "", request, body)
		if err != nil || !strings.HasPrefix(got, "200 ") && (!strings.Contains(got, `{"error":{"code":`+got[:3]) || got[:3] == "500" || got[:3] == "503") {
			t.Fatalf("%s: got %s and %v", request, got, err)
		}
	})
}
