package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
)

// printer writes a result for people, or with --json for scripts.
type printer struct{ json bool }

func (p *printer) addFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&p.json, "json", false, "print JSON")
}

// say prints the value as JSON, or else the sentence.
func (p *printer) say(cmd *cobra.Command, value any, format string, args ...any) error {
	if p.json {
		return codec.WriteLine(cmd.OutOrStdout(), value)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), visible(fmt.Sprintf(format, args...)))
	return err
}

// text prints the value as JSON, or else lines that keep their breaks and tabs.
func (p *printer) text(cmd *cobra.Command, value any, text string) error {
	if p.json {
		return codec.WriteLine(cmd.OutOrStdout(), value)
	}
	var shown strings.Builder
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		for i, cell := range cells {
			cells[i] = visible(cell)
		}
		shown.WriteString(strings.Join(cells, "\t") + "\n")
	}
	_, err := io.WriteString(cmd.OutOrStdout(), shown.String())
	return err
}

// reveal prints a new token alone on standard output, so that $(...) captures it.
func (p *printer) reveal(cmd *cobra.Command, value any, token, format string, args ...any) error {
	if !p.json {
		cmd.PrintErrln(visible(fmt.Sprintf(format, args...)))
	}
	return p.say(cmd, value, "%s", token)
}

// table prints the value as JSON, or else the rows in columns.
func (p *printer) table(cmd *cobra.Command, value any, rows [][]string) error {
	if p.json {
		return codec.WriteLine(cmd.OutOrStdout(), value)
	}
	columns := newColumns(cmd.OutOrStdout())
	for _, row := range rows {
		writeRow(columns, row)
	}
	return columns.Flush()
}

func newColumns(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

func writeRow(columns io.Writer, row []string) {
	for i, cell := range row {
		row[i] = visible(cmp.Or(cell, "-"))
	}
	fmt.Fprintln(columns, strings.Join(row, "\t"))
}

// details prints the value as JSON, or else those rows of label and text that have text.
func (p *printer) details(cmd *cobra.Command, value any, rows [][]string) error {
	return p.table(cmd, value, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

// part prints the value as JSON, or else the part of it that the user asked for.
func (p *printer) part(cmd *cobra.Command, value any, part codec.Raw) error {
	return p.say(cmd, value, "%s", codec.Visible(part, ""))
}

// event prints a stored event as it is, or else as one line of summary.
func (p *printer) event(cmd *cobra.Command, e *event.Event, summary string) error {
	data := string(e.Data)
	if e.DataBase64 != nil {
		data = "base64:" + *e.DataBase64
	}
	return p.say(cmd, codec.Raw(e.Bytes), "%s  %s  %s", e.Recorded.Local().Format(time.TimeOnly), summary, data)
}

// visible escapes what a terminal would act on or hide, since agents choose this text.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}

// counted is for a noun whose plural ends in s.
func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}
