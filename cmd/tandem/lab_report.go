package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/netem"
	"example.com/tandem/netem/latency"
)

func newLabReportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report FILE...",
		Short: "Turn latency logs into the lab's table and web page",
		Long: `Turn files from "tandem sub --latency-log", or the lab's own samples, into a
table of statistics and one self-contained page, report.html.

A file from "tandem sim --csv" is shown as a prediction, beside any measurements.`,
		Example: `  tandem sub 'prices/#' --latency-log paris.csv     # on each subscriber's machine
  tandem lab report paris.csv oslo.csv --out results`,
		Args: arguments(1, -1),
	}
	out := command.Flags().String("out", ".", "the `folder` for report.html, or a file name that ends in .html")
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	command.RunE = func(command *cobra.Command, args []string) error {
		samples, err := latency.ReadLogs(args)
		if err != nil {
			return badInput(err)
		}
		page := netem.PageOfLogs(strings.Join(args, ", "), samples)
		path, err := page.Save(*out)
		if err != nil {
			return err
		}
		for _, warning := range page.Warnings {
			notef(command, "%s", warning)
		}
		notef(command, "wrote %s", path)
		if *asJSON {
			// Scripts read "measured", so it stays even where it only repeats a prediction.
			result := map[string]any{
				"delivered": len(page.Runs[0]), "measured": latency.Of(page.Runs...).Summary(), "simulated": page.Simulated, "warnings": page.Warnings,
				"topics": page.Topics,
			}
			if predicted := page.Predicted(); len(predicted) > 0 {
				result["predicted"] = predicted.Summary()
			}
			return printJSON(command.OutOrStdout(), result)
		}
		labPrintPage(command, page)
		return nil
	}
	return command
}

func labPrintPage(command *cobra.Command, page *netem.Page) {
	out := command.OutOrStdout()
	fmt.Fprintln(out, escape(page.Title))
	for _, fact := range page.Facts {
		fmt.Fprintf(out, "  %-12s %s\n", fact.Name, escape(fact.Value))
	}
	fmt.Fprint(out, escapeLines(page.Text()))
}
