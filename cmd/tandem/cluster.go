package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/settings"
	"example.com/tandem/impl/client"
)

func newClusterCommand() *cobra.Command {
	return group(&cobra.Command{
		Use: "cluster", Short: "Show and change the members of a cluster",
		Example: "  tandem cluster status --broker 10.0.0.1:5555,10.0.0.2:5555",
	}, newClusterStatusCommand(), newClusterAddCommand(), newClusterRemoveCommand())
}

func newClusterStatusCommand() *cobra.Command {
	return withClusterCall(&cobra.Command{
		Use: "status", Short: "Show the members, and which of them leads", Args: arguments(0, 0),
		Long:    "Show the members, as the leader sees them. With no leader it shows another\nmember's view, and exits with status 1.",
		Example: "  tandem cluster status\n  tandem cluster status --broker 10.0.0.1:5555 --json",
	}, func(ctx context.Context, brokers string, _ []string, login []client.Option) (client.ClusterInfo, error) {
		return client.ClusterStatus(ctx, brokers, login...)
	})
}

func newClusterAddCommand() *cobra.Command {
	return withClusterCall(&cobra.Command{
		Use: "add NAME=ADDRESS", Short: "Add a member", Args: arguments(1, 2),
		Long: `Add a member. Start it, before or after, with an empty --data directory and
without --bootstrap. It gets its vote once it has caught up.`,
		Example: "  tandem cluster add d=10.0.0.4:5555",
	}, func(ctx context.Context, brokers string, args []string, login []client.Option) (client.ClusterInfo, error) {
		name, address, err := settings.ParseMember(strings.Join(args, "="))
		if err != nil {
			return client.ClusterInfo{}, badInput(err)
		}
		return client.AddMember(ctx, brokers, name, address, login...)
	})
}

func newClusterRemoveCommand() *cobra.Command {
	return withClusterCall(&cobra.Command{
		Use: "remove NAME", Short: "Remove a member", Args: arguments(1, 1),
		Long:    "Remove a member, running or not. This is refused if the rest would lack a\nconnected majority.",
		Example: "  tandem cluster remove c",
	}, func(ctx context.Context, brokers string, args []string, login []client.Option) (client.ClusterInfo, error) {
		before, err := client.ClusterStatus(ctx, brokers, login...)
		if err != nil {
			return before, err
		}
		if before.Leader == before.From && !slices.ContainsFunc(before.Members, func(m client.ClusterMember) bool { return m.Name == args[0] }) {
			return before, badInputf("the cluster has no member named %q", args[0])
		}
		return client.RemoveMember(ctx, brokers, args[0], login...)
	})
}

type clusterCall func(ctx context.Context, brokers string, args []string, login []client.Option) (client.ClusterInfo, error)

// withClusterCall makes command print the cluster as call leaves it.
func withClusterCall(command *cobra.Command, call clusterCall) *cobra.Command {
	c := newAdminConnector(command)
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, args []string) error {
		login, err := c.login()
		if err != nil {
			return err
		}
		ctx, cancel := c.bounded()
		defer cancel()
		found, err := call(ctx, c.broker, args, login)
		if err != nil {
			return c.explain(err)
		}
		if *asJSON {
			err = printJSON(command.OutOrStdout(), found)
		} else {
			_, err = command.OutOrStdout().Write(clusterPage(found))
		}
		if err == nil && found.Leader == "" {
			err = fmt.Errorf("the cluster has no leader: %s", found.Trouble)
		}
		return err
	}
	return command
}

func clusterPage(found client.ClusterInfo) []byte {
	var page bytes.Buffer
	fmt.Fprintf(&page, "term %d, %d entries committed, as member %s sees it\n", found.Term, found.Committed, escape(found.From))
	statusTable(&page, "MEMBER\tADDRESS\tROLE\tCONNECTED\tBEHIND", found.Members, 0, func(m client.ClusterMember) []any {
		connected, behind := "no", "-"
		if m.Connected {
			connected = "yes"
		}
		if found.From == found.Leader {
			behind = fmt.Sprint(m.Behind)
		}
		return []any{m.Name, m.Address, m.Role, connected, behind}
	})
	page.WriteString(formatNote(found))
	return page.Bytes()
}

// formatNote names the format of the data, and the members that keep it from going up or
// that cannot join until they are upgraded.
func formatNote(found client.ClusterInfo) string {
	if found.Format == 0 {
		return ""
	}
	newest := found.Format
	for _, m := range found.Members {
		newest = max(newest, m.Format)
	}
	note := fmt.Sprintf("the data is in format %d\n", found.Format)
	for _, m := range found.Members {
		switch {
		case m.Format != 0 && m.Format < newest:
			note += fmt.Sprintf("member %s needs upgrading: it knows only format %d\n", escape(m.Name), m.Format)
		case m.Format == 0 && found.Format < newest && m.Role != "expected":
			note += fmt.Sprintf("member %s has not been heard from, and format %d waits for it\n", escape(m.Name), newest)
		}
	}
	return note
}
