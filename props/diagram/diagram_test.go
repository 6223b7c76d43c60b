package diagram

import (
	"strings"
	"testing"
)

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "<script>\x1b[2J\n\u202e"
	d := &Diagram{Title: hostile}
	d.Add(Row{Kind: Message, From: "a", To: hostile, Text: hostile})
	d.Mark(1, "a", hostile)
	var text, page strings.Builder
	if err := d.WriteText(&text, false); err != nil || strings.ContainsAny(text.String(), "\x1b\u202e") || strings.Count(text.String(), "\n") != 3 {
		t.Errorf("%v:\n%s", err, &text)
	}
	if err := d.WritePage(&page); err != nil || strings.Contains(page.String(), "<script") || !strings.Contains(page.String(), `id="violation"`) {
		t.Errorf("%v:\n%s", err, &page)
	}
}
