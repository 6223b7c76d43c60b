package console_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// browser is a headless Chromium with one tab, which is driven by its DevTools protocol over a pipe.
type browser struct {
	site
	commands io.Writer
	replies  *bufio.Reader
	tab      string
	lastID   int
}

// quietFlags keep Chromium from reaching anything but loopback, and from needing a desktop.
var quietFlags = []string{
	"--headless", "--remote-debugging-pipe", "--no-sandbox", "--no-zygote", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions", "--disable-breakpad",
	"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,900",
}

func (s site) startBrowser() *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		s.Skip("this test needs Chromium")
	}
	// Chromium's children may still write while it is removed, which would fail a TempDir.
	profile, err := os.MkdirTemp("", "chromium")
	s.must(err)
	theirInput, commands, err := os.Pipe()
	s.must(err)
	replies, theirOutput, err := os.Pipe()
	s.must(err)
	process := exec.Command(path, append(quietFlags, "--user-data-dir="+profile, "about:blank")...)
	process.ExtraFiles, process.SysProcAttr = []*os.File{theirInput, theirOutput}, &syscall.SysProcAttr{Setpgid: true}
	process.Env = append(os.Environ(), "HOME="+profile, "TMPDIR="+profile, "XDG_CONFIG_HOME="+profile, "XDG_CACHE_HOME="+profile)
	s.must(process.Start())
	_, _ = theirInput.Close(), theirOutput.Close()
	s.Cleanup(func() {
		_ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL)
		_, _, _, _ = process.Wait(), commands.Close(), replies.Close(), os.RemoveAll(profile)
	})
	deadline, _ := s.ctx.Deadline()
	s.must(replies.SetReadDeadline(deadline))

	b := &browser{site: s, commands: commands, replies: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", fields{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", fields{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.tab = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil, nil)
	}
	b.call("Emulation.setFocusEmulationEnabled", fields{"enabled": true}, nil)
	return b
}

type fields map[string]any

// call runs one command, and judges the events that come before its result.
func (b *browser) call(method string, params fields, result any) {
	b.Helper()
	if failure := b.try(method, params, result); failure != "" {
		b.Fatalf("%s: %s", method, failure)
	}
}

func (b *browser) try(method string, params fields, result any) (failure string) {
	b.Helper()
	b.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  fields `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{b.lastID, method, params, b.tab})
	b.must(err)
	_, err = b.commands.Write(append(command, 0))
	b.must(err)
	for {
		text, err := b.replies.ReadBytes(0)
		b.must(err)
		var reply struct {
			ID             int
			Method         string
			Params, Result json.RawMessage
			Error          struct{ Message string }
		}
		b.must(json.Unmarshal(text[:len(text)-1], &reply))
		if reply.ID != b.lastID {
			b.judge(reply.Method, reply.Params)
			continue
		}
		if result != nil && reply.Result != nil {
			b.must(json.Unmarshal(reply.Result, result))
		}
		return reply.Error.Message
	}
}

// judge fails the test for an exception, a breach of the page's policy, or a request to another site.
func (b *browser) judge(method string, params json.RawMessage) {
	var event struct {
		Entry   struct{ Source, Level string }
		Request struct{ URL string }
	}
	_ = json.Unmarshal(params, &event) // Other events have other shapes.
	switch {
	case method == "Runtime.exceptionThrown",
		method == "Log.entryAdded" && event.Entry.Level == "error" && event.Entry.Source != "network",
		method == "Network.requestWillBeSent" && !strings.HasPrefix(event.Request.URL, b.url+"/") && !strings.HasPrefix(event.Request.URL, "data:"):
		b.Errorf("%s: %.1000s", method, params)
	}
}

// evaluate returns the value of an expression, or nil if it throws or the page is still loading.
func (b *browser) evaluate(expression string) any {
	b.Helper()
	var answer struct{ Result struct{ Value any } }
	b.try("Runtime.evaluate", fields{"expression": expression, "returnByValue": true}, &answer)
	return answer.Result.Value
}

// await waits until an expression is true.
func (b *browser) await(format string, args ...any) {
	b.Helper()
	expression := fmt.Sprintf(format, args...)
	for b.evaluate("Boolean("+expression+")") != true {
		if deadline, _ := b.ctx.Deadline(); time.Until(deadline) < patience/10 {
			b.Fatalf("%s has not come true. The page says:\n%v", expression, b.evaluate("document.body.innerText"))
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// find is an expression for the first visible element that matches a selector and has some text in it.
func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.textContent.includes(%q))", selector, text)
}

func (b *browser) see(selector, text string) {
	b.Helper()
	b.await("%s", find(selector, text))
}

// focus fails for an element that the keyboard cannot reach.
func (b *browser) focus(selector, text string) {
	b.Helper()
	b.await("(e => e?.tabIndex >= 0 && (e.focus(), document.activeElement === e))(%s)", find(selector, text))
}

// activate presses Enter on an element, as somebody with no mouse would.
func (b *browser) activate(selector, text string) {
	b.Helper()
	b.focus(selector, text)
	b.press("Enter")
}

func (b *browser) fill(selector, text string) {
	b.Helper()
	b.focus(selector, "")
	b.evaluate("document.activeElement.select()")
	b.call("Input.insertText", fields{"text": text}, nil)
}

func (b *browser) press(key string) {
	b.Helper()
	event := fields{"type": "keyDown", "key": key, "windowsVirtualKeyCode": map[string]int{"Enter": 13, "Escape": 27, "ArrowRight": 39}[key]}
	if key == "Enter" {
		event["text"] = "\r"
	}
	b.call("Input.dispatchKeyEvent", event, nil)
	b.call("Input.dispatchKeyEvent", fields{"type": "keyUp", "key": key}, nil)
}
