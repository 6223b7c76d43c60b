package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/netem/latency"
	"example.com/tandem/netem/report"
)

func init() { addSubcommand("lab", newLabReportCommand) }

func newLabReportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report FILE...",
		Short: "Turn latency logs into the lab's table and web page",
		Long: `Turn files from "tandem sub --latency-log", or the lab's own samples, into a
table of statistics and one self-contained page, report.html.`,
		Example: `  tandem sub 'prices/#' --latency-log paris.csv     # on each subscriber's machine
  tandem lab report paris.csv oslo.csv --out results`,
		Args: arguments(1, -1),
	}
	out := command.Flags().String("out", ".", "the `folder` for report.html, or a file name that ends in .html")
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	command.RunE = func(command *cobra.Command, args []string) error {
		samples, err := labReadLogs(args)
		if err != nil {
			return badInput(err)
		}
		page := report.OfLogs(strings.Join(args, ", "), samples)
		path, err := labSavePage(page, *out)
		if err != nil {
			return err
		}
		for _, warning := range page.Warnings {
			notef(command, "%s", warning)
		}
		notef(command, "wrote %s", path)
		if *asJSON {
			return printJSON(command.OutOrStdout(), map[string]any{
				"delivered": len(samples), "measured": latency.Of(samples).Summary(), "warnings": page.Warnings,
			})
		}
		labPrintPage(command, page)
		return nil
	}
	return command
}

func labReadLogs(paths []string) ([]latency.Sample, error) {
	var all []latency.Sample
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		samples, err := latency.Read(path, file)
		file.Close()
		if err != nil {
			return nil, err
		}
		if all = append(all, samples...); len(all) > latency.MaxSamples {
			return nil, fmt.Errorf("the files hold more than %d samples; report on fewer at a time", latency.MaxSamples)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no samples in %s", strings.Join(paths, ", "))
	}
	return all, nil
}

func labSavePage(page *report.Page, path string) (string, error) {
	if !strings.EqualFold(filepath.Ext(path), ".html") {
		path = filepath.Join(path, "report.html")
	}
	var html bytes.Buffer
	if err := page.WriteHTML(&html); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, html.Bytes(), 0o644)
}

func labPrintPage(command *cobra.Command, page *report.Page) {
	out := command.OutOrStdout()
	fmt.Fprintln(out, escape(page.Title))
	for _, fact := range page.Facts {
		fmt.Fprintf(out, "  %-12s %s\n", fact.Name, escape(fact.Value))
	}
	fmt.Fprint(out, "\n", page.Statistics().Markdown())
}
