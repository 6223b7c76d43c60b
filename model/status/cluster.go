package status

// Cluster is a cluster as one member sees it. Only a leader knows how far the
// others have got.
type Cluster struct {
	// From is the member that answered.
	From   string `json:"from"`
	Leader string `json:"leader"`
	Term   uint64 `json:"term"`
	// Committed is the last entry of the log that a majority has synced.
	Committed uint64 `json:"committed"`
	// Format is that of the replicated data. It goes up once every member knows a newer one.
	// It is zero if the member that answered has not read its disk, or knows only format 1
	// and predates this field.
	Format uint64 `json:"format"`
	// Trouble is why there is no leader.
	Trouble string   `json:"trouble,omitempty"`
	Members []Member `json:"members"`
}

// Member is one broker of a cluster.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Role is leader, follower, learner (being brought up to date) or expected
	// (added, and not yet seen with an empty disk). The last two do not vote.
	Role      string `json:"role"`
	Connected bool   `json:"connected"`
	// Behind counts the committed entries that the member lacks.
	Behind uint64 `json:"behind"`
	// Format is the newest that the member knows, or zero if it has not been heard from.
	Format uint64 `json:"format"`
}
