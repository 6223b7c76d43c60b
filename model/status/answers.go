package status

// TopicPage is part of the list of topics, in byte order.
type TopicPage struct {
	Topics []Topic `json:"topics"`
	// More says that there are topics after the last of these.
	More bool `json:"more"`
}

// Next returns the least name that comes after the page's last topic, from which
// to ask for the following page.
func (p TopicPage) Next() string {
	if len(p.Topics) == 0 {
		return ""
	}
	return string(p.Topics[len(p.Topics)-1].Name) + "\x00"
}

// Diagnosis says why a filter receives no messages.
type Diagnosis struct {
	Filter Text `json:"filter"`
	// Matching counts the topics that the filter matches and the caller may read.
	Matching int `json:"matching"`
	// Findings is empty if nothing stands in the way.
	Findings []Finding `json:"findings"`
}

// Finding is one reason why a filter receives no messages.
type Finding struct {
	Reason Reason `json:"reason"`
	// Detail is a sentence, in which text from peers is quoted.
	Detail Text `json:"detail"`
}

// Reason is a kind of finding.
type Reason string

// The reasons.
const (
	NoPublisher  Reason = "no-publisher"
	Spelling     Reason = "spelling"
	Dialect      Reason = "dialect"
	Invalid      Reason = "invalid"
	Permission   Reason = "permission"
	Undialable   Reason = "undialable"
	Unresponsive Reason = "unresponsive"
	HeldBack     Reason = "held-back"
	Quiet        Reason = "quiet"
)
