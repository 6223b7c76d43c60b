package transcript

import (
	"slices"

	"example.com/tandem/model/machine"
)

var outcomes = map[string]machine.Outcome{
	"valid": machine.Valid, "invalid": machine.Invalid, "over-limit": machine.OverLimit, "failed": machine.Failed, "deferred": machine.Deferred,
}

func (n *Node) askCheck(effect machine.Effect) {
	n.checks = append(n.checks, effect)
	text := "full check of"
	if effect.Check.Brief {
		text = "brief check of"
	}
	for _, payload := range effect.Check.Payloads {
		text += " " + quote(string(payload.Data))
	}
	if len(effect.Check.Payloads) == 0 {
		text += " the schema"
	}
	n.Printf("%s", text)
}

// answerCheck gives a verdict for each word, which is also its cause.
func (n *Node) answerCheck(brief bool, words []string) {
	at := slices.IndexFunc(n.checks, func(effect machine.Effect) bool { return effect.Check.Brief == brief })
	if at < 0 {
		n.world.Fatalf("%s has no such check under way", n.Name)
	}
	event := machine.Event{Kind: machine.Checked, Token: n.checks[at].Token, Check: &machine.CheckResult{}}
	for _, word := range words {
		if outcomes[word] == 0 {
			n.world.Fatalf("no outcome is called %q", word)
		}
		event.Check.Verdicts = append(event.Check.Verdicts, machine.Verdict{Outcome: outcomes[word], Cause: word})
	}
	n.checks = slices.Delete(n.checks, at, at+1)
	n.handle(event)
}
