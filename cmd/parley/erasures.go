package main

import (
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/parley/parley/adapters/evidence"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/handlers/erasures"
	api "github.com/parley/parley/sdk/go/client"
)

func erasuresCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "erasures", Short: "List erasures, with who asked and why"}
	r := newRemote(cmd)
	withList(cmd, "List the latest erasures", listPage(r, "/v1/erasures", nil, []string{"ID", "STATUS", "BY", "EVENTS", "ASKED BY", "AT", "REASON"},
		func(x erasure.Erasure) []string {
			return []string{x.ID, string(x.Status), x.By, strconv.FormatInt(x.Count, 10), string(x.RequestedBy), localTime(x.RequestedAt), brief(x.Reason)}
		}))
	cmd.AddCommand(exportErasuresCommand(r), &cobra.Command{
		Use: "show ID", Short: "Show how far an erasure has got", Args: exactly("ID"),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
			report, err := callAPI[erasures.ErasureReport](cmd.Context(), client, http.MethodGet, api.Path("/v1/erasures/%s", args[0]), nil)
			if err != nil {
				return err
			}
			asked := fmt.Sprintf("%s asked at %s: %s\n", report.RequestedBy, localTime(report.RequestedAt), report.Reason)
			return r.text(cmd, report, asked+describeErasure(report))
		}),
	})
	return cmd
}

func exportErasuresCommand(r *remote) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use: "export -o FILE", Short: "Write the list of all erasures, which a restore repeats", Args: exactly(),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			if _, err := download(cmd.Context(), client, "/v1/erasure-list", path, io.Discard); err != nil {
				return err
			}
			return r.say(cmd, map[string]string{"file": path}, "Wrote %s. Keep it with your backups, and give it to 'parley restore --erasures'.", path)
		}),
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `file` to write; an earlier list there is replaced")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

func readErasures(file io.Reader) iter.Seq2[erasure.ErasureListLine, error] {
	return func(yield func(erasure.ErasureListLine, error) bool) {
		for text, err := range evidence.Lines(file) {
			var line erasure.ErasureListLine
			if err == nil {
				err = codec.Decode(text, &line)
			}
			if !yield(line, err) {
				return
			}
		}
	}
}
