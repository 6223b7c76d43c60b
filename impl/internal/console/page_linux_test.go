package console_test

import (
	"fmt"
	"testing"

	"example.com/tandem/impl/broker"
)

// markup is in every name and payload. If the page took it for markup, there would be an <x-name> element.
const markup = `<x-name onclick="alert(1)">`

// One browser goes through every screen by the keyboard alone, since starting it takes most of the time.
func TestEveryScreenInChromium(t *testing.T) {
	t.Parallel()
	s := newSite(t, broker.Config{Access: rules()}).as(rootToken)
	b := s.startBrowser()
	s.holdBack("camera"+markup, "archiver"+markup, "frames"+markup)
	crowd := s.connect("crowd")
	for i := range 150 {
		s.must(crowd.Register(s.ctx, fmt.Sprintf("open/crowd/%03d", i)))
	}
	b.call("Page.navigate", fields{"url": s.url + "/"}, nil)
	for _, step := range []func(){b.logIn, b.overview, b.trafficMap, b.createQueue, b.topics, b.emptyQueue, b.exchanges, b.clients, b.themes, b.asReader} {
		step()
		if b.evaluate(`document.querySelector("x-name") === null`) != true {
			t.Fatal("a user's text has become markup")
		}
	}
}

// open presses a screen's number.
func (b *browser) open(key, title string) {
	b.Helper()
	b.evaluate("document.activeElement.blur()")
	b.press(key)
	b.see("h1", title)
}

func (b *browser) logIn() {
	b.fill("[name=token]", "wrong")
	b.press("Enter")
	b.see("[role=alert]", "does not know this token")
	b.fill("[name=token]", rootToken)
	b.press("Enter")
	b.see("aside", "root")
}

func (b *browser) overview() {
	b.see(".trouble", "archiver"+markup+" on frames"+markup+" is slow")
	b.see(".trouble", "makes camera"+markup+" wait")
	b.await(`document.querySelectorAll(".chart polyline").length > 0`)
}

func (b *browser) trafficMap() {
	b.open("2", "Map")
	b.see(".mark", "holding")
	b.focus(".node.warn", "archiver"+markup)
	b.see(".node.faded", "crowd")
}

func (b *browser) createQueue() {
	b.open("4", "Queues")
	b.activate("button", "New queue")
	b.fill("[name=bindings]", "jobs/#")
	b.fill("[name=name]", "jobs"+markup)
	b.press("Enter")
	b.see("h1", "jobs"+markup)
}

func (b *browser) topics() {
	b.open("3", "Topics")
	b.press("/")
	b.call("Input.insertText", fields{"text": "open/"}, nil)
	b.activate(".branch", "Show more")
	b.see(".branch", "149")

	b.fill("[name=filter]", "jobs/#")
	b.press("Enter")
	b.see(".badge", "live")
	b.focus("[role=tab]", "Live tail")
	b.press("ArrowRight")
	b.see(".empty", "No topic that matches has a retained value")
	b.press("ArrowRight")
	b.fill("[name=payload]", "payload"+markup)
	b.evaluate(`document.querySelector("[name=retain]").click()`)
	b.fill("[name=topic]", "jobs/"+markup)
	b.press("Enter")
	b.see(".toast", "confirmed")
	for _, tab := range [][3]string{{"Why", ".findings", "matches 1 topic"}, {"Live tail", ".message", "payload" + markup}, {"Retained", ".message", "payload" + markup}} {
		b.evaluate(find("[role=tab]", tab[0]) + ".click()")
		b.see(tab[1], tab[2])
	}
}

func (b *browser) emptyQueue() {
	b.open("4", "Queues")
	b.activate("td a", "jobs"+markup)
	b.activate(".message summary", "payload"+markup)
	b.see(".inside", "root")

	// A second Enter lands on Cancel.
	b.activate(".tools button", "Purge")
	b.see("dialog", "deletes its 1 message")
	b.press("Enter")
	b.await(`!document.querySelector("dialog")`)
	b.has("GET /api/queues", "", `"messages":1`)

	for _, act := range [][2]string{{"Redrive", "Sent 0 messages back"}, {"Seek", "now has 1 message"}, {"Purge", "Purged 1 message"}, {"Delete", "Deleted jobs"}} {
		b.activate(".tools button", act[0])
		if act[0] == "Seek" {
			b.fill("[name=to]", "start")
		}
		b.activate("dialog button", act[0])
		b.see(".toast", act[1])
	}
	b.see(".empty", "There are no queues yet")
}

func (b *browser) exchanges() {
	b.open("5", "Exchanges")
	b.activate("button", "New exchange")
	b.fill("[name=name]", "events"+markup)
	b.press("Enter")
	b.see("td", "events"+markup)
	b.activate("td button", "Delete")
	b.activate("dialog button", "Delete")
	b.await("!%s", find("td", "events"))
}

func (b *browser) clients() {
	b.open("6", "Clients")
	b.see("td", "crowd")
	b.fill(".search", "archiver")
	b.await("!%s", find("td", "crowd"))
	b.see("td", "holds camera"+markup)
	b.open("7", "Cluster")
	b.see(".empty", "runs by itself")
}

func (b *browser) themes() {
	const isDark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128`
	b.call("Emulation.setEmulatedMedia", fields{"features": []fields{{"name": "prefers-color-scheme", "value": "dark"}}}, nil)
	b.await(isDark)
	b.activate("button", "Theme")
	b.await("!(%s)", isDark)
}

func (b *browser) asReader() {
	b.activate("button", "Log out")
	b.fill("[name=token]", readerToken)
	b.press("Enter")
	b.see("aside", "reader")
	b.open("2", "Topics")
	b.see(".branch", "crowd/")
	b.await("!%s", find("body", "frames"))
}
