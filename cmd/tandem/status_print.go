package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
)

// statusCellRunes is the widest that a peer's text may make a column.
const statusCellRunes = 72

func writeStatus(page *bytes.Buffer, s *status.Status) {
	state := "up"
	if !s.Serving {
		state = "not serving, up"
	}
	fmt.Fprintf(page, "%s mode, %s %v\n", s.Mode, state, time.Duration(s.UptimeSeconds)*time.Second)
	if t := s.Totals; t != nil {
		fmt.Fprintf(page, "%s, %s, %s\n", plural(t.Peers, "peer"), plural(t.Topics, "topic"), plural(t.Subscriptions, "subscription"))
		fmt.Fprintf(page, "published %d (%s), delivered %d (%s), dropped %d, queued %s\n",
			t.Published, statusRate(t.PublishRate), t.Delivered, statusRate(t.DeliverRate), t.Dropped, statusBytes(t.QueuedBytes))
	} else {
		fmt.Fprintln(page, "peers, links and totals need an admin permission")
	}
	for _, sub := range s.Subscriptions {
		if len(sub.Holds) > 0 {
			var waiting []string
			for i, id := range sub.Holds {
				var name status.Text
				if i < len(sub.HoldsNames) { // An earlier broker gives no names.
					name = sub.HoldsNames[i]
				}
				waiting = append(waiting, message.NamedPeer(id, string(name)))
			}
			fmt.Fprintf(page, "holding publishers back: %s on %s; waiting: %s\n",
				message.NamedPeer(sub.Subscriber, string(sub.Name)), statusCell(joinAny(sub.Filters)), strings.Join(waiting, " "))
		}
	}
	statusTable(page, "PEER\tKIND\tSTATE\tNAME\tUSER\tADDRESS\tPUBLISHED\tDELIVERED\tNOTE", s.Peers, s.Omitted["peers"], peerCells)
	statusTable(page, "TOPIC\tPUBLISHERS\tSUBSCRIPTIONS\tPUBLISHED\tRATE", s.Topics, s.Omitted["topics"], func(t status.Topic) []any {
		return []any{t.Name, t.Publishers, t.Subscriptions, t.Published, statusRate(t.Rate)}
	})
	statusTable(page, "SUBSCRIBER\tFILTERS\tSTATE\tOVERFLOW\tQUEUED\tDELIVERED\tRATE\tDROPPED", s.Subscriptions, s.Omitted["subscriptions"],
		func(u status.Subscription) []any {
			return []any{message.NamedPeer(u.Subscriber, string(u.Name)), joinAny(u.Filters), u.State, u.Overflow, statusBytes(u.QueuedBytes), u.Delivered, statusRate(u.Rate), u.Dropped}
		})
	statusTable(page, "LINK FROM\tTO\tFILTERS\tSTATE\tADDRESS\tQUEUED\tDROPPED\tCAUSE", s.Links, s.Omitted["links"], func(l status.Link) []any {
		from, to := message.NamedPeer(l.Publisher, string(l.PublisherName)), message.NamedPeer(l.Subscriber, string(l.SubscriberName))
		return []any{from, to, joinAny(l.Filters), l.State, l.Address, statusBytes(l.QueuedBytes), l.Dropped, l.Cause}
	})
	for _, section := range s.Sections {
		writeSection(page, section)
	}
}

func peerCells(p status.Peer) []any {
	id, note := p.ID.String(), string(p.Cause)
	switch {
	case p.ID == 0:
		id = "" // A tap that is down has no ID.
	case p.Refused > 0:
		note = fmt.Sprintf("%d refused", p.Refused)
	case p.Listens != "":
		note = "listens at " + string(p.Listens)
	}
	return []any{id, p.Kind, p.State, p.Name, p.User, p.Address, p.Published, p.Delivered, note}
}

func writeSection(page *bytes.Buffer, section status.Section) {
	var figures []string
	for _, figure := range section.Figures {
		figures = append(figures, strings.ReplaceAll(figure.Name, "_", " ")+" "+strconv.FormatFloat(figure.Value, 'f', -1, 64))
	}
	if len(figures) > 0 {
		fmt.Fprintf(page, "\n%s\n", escape(section.Name+": "+strings.Join(figures, ", ")))
	}
	var heads []string
	for _, column := range section.Columns {
		heads = append(heads, escape(strings.ToUpper(column)))
	}
	statusTable(page, strings.Join(heads, "\t"), section.Rows, 0, func(row []status.Text) (cells []any) {
		for _, cell := range row {
			cells = append(cells, cell)
		}
		return cells
	})
}

func statusTable[T any](page *bytes.Buffer, heads string, rows []T, omitted int, cells func(T) []any) {
	if len(rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(page, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n", heads)
	for _, row := range rows {
		var texts []string
		for _, cell := range cells(row) {
			texts = append(texts, statusCell(fmt.Sprint(cell)))
		}
		fmt.Fprintln(table, strings.Join(texts, "\t"))
	}
	_ = table.Flush() // A buffer takes every write.
	if omitted > 0 {
		fmt.Fprintf(page, "and %d more; see --limit\n", omitted)
	}
}

func statusCell(text string) string {
	runes := []rune(escape(text))
	if len(runes) > statusCellRunes {
		return string(runes[:statusCellRunes-3]) + "..."
	}
	return cmp.Or(string(runes), "-")
}

func joinAny[T any](values []T) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return strings.Join(texts, " ")
}

func statusRate(perSecond float64) string {
	if perSecond > 0 && perSecond < 10 {
		return fmt.Sprintf("%.1f/s", perSecond)
	}
	return fmt.Sprintf("%.0f/s", perSecond)
}

func statusBytes(count int) string {
	size, unit := float64(count), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + unit
}
