package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/handlers/packages"
)

const reachWarning = "It is built and run as the server's user, and can read and change all that this user can, the server's data folder included."

// showPlan prints to standard error, as prompts do, so that --json leaves standard output to the result.
func showPlan(cmd *cobra.Command, plan packages.PackagePlan, given packaging.Settings) error {
	given, err := given.Sorted(plan.Manifest)
	if err != nil {
		return err
	}
	env := maps.Clone(plan.Env)
	for name, value := range given.Env {
		if _, isDeclared := plan.Manifest.Env[name]; !isDeclared {
			value += " (which its manifest does not name)"
		}
		env[name] = value
	}
	rows := slices.Concat(
		contentsRows(plan.Contents),
		labelled("Settings", pairs(env, "=")),
		labelled("Secrets", secretLines(plan, given)),
		labelled("Servers", serverLines(plan)),
	)
	if before := plan.Installed; before.Exists() {
		rows = append(rows, []string{"Replaces", before.Manifest.Version + " from " + origin(before.Contents)})
		rows = append(rows, labelled("New", plan.Gains)...)
	}
	columns := newColumns(cmd.ErrOrStderr())
	for _, row := range rows {
		if row[1] != "" {
			writeRow(columns, row)
		}
	}
	fmt.Fprintln(columns, "\n"+reachWarning)
	return columns.Flush()
}

func contentsRows(contents packaging.Contents) [][]string {
	m := contents.Manifest
	var build []string
	for _, command := range m.Build {
		build = append(build, spellCommand(command))
	}
	return slices.Concat(
		[][]string{{"Package", m.Name + " " + m.Version}, {"About", strings.Join(strings.Fields(m.Description), " ")}, {"From", origin(contents)}},
		labelled("Builds with", build),
		[][]string{{"Runs", spellCommand(m.Run)}, {"Capabilities", strings.Join(m.Capabilities, ", ")}},
	)
}

func origin(contents packaging.Contents) string {
	switch source := fmt.Sprint(contents.Source); {
	case contents.Kind() == packaging.FromCatalogue:
		return "the catalogue"
	case contents.Modified:
		return source + ", changed since commit " + contents.Commit
	case contents.Commit != "":
		return source + ", commit " + contents.Commit
	default:
		return source
	}
}

// spellCommand quotes where the bounds of an argument would not be seen.
func spellCommand(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'") {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

func secretLines(plan packages.PackagePlan, given packaging.Settings) (lines []string) {
	others := maps.Clone(given.Secrets)
	for _, wanted := range plan.Secrets {
		state := "missing"
		switch _, isGiven := given.Secrets[wanted.Name]; {
		case isGiven:
			state = "given"
		case wanted.Shared:
			state = "the mesh's secret of that name"
		case wanted.IsSet:
			state = "set"
		case wanted.Optional:
			state = "optional"
		}
		delete(others, wanted.Name)
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s (%s) %s", wanted.Name, state, strings.Join(strings.Fields(wanted.Description), " "))))
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		lines = append(lines, name+" (given, and kept as a secret because it looks like one)")
	}
	return lines
}

func serverLines(plan packages.PackagePlan) (lines []string) {
	for _, server := range plan.Servers {
		if server.Exists {
			lines = append(lines, server.Name)
		} else {
			lines = append(lines, server.Name+" (once it is set up)")
		}
	}
	return lines
}

// labelled gives a row for each line, with the label on the first.
func labelled(label string, lines []string) (rows [][]string) {
	for _, line := range lines {
		rows, label = append(rows, []string{label, line}), " "
	}
	return rows
}

func pairs(values map[string]string, between string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, name+between+values[name])
	}
	return lines
}
