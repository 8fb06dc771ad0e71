package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/adapters/evidence"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/fault"
	api "github.com/parley/parley/sdk/go/client"
)

func exportCommand(r *remote) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "export -o DIR", Short: "Write the whole log and a signed checkpoint of it", Args: exactly(),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
			signed, err := callAPI[audit.Checkpoint](cmd.Context(), client, http.MethodPost, "/v1/audit/checkpoint", nil)
			if api.Code(err) == fault.LogContradicted.Name {
				cmd.PrintErrf("%v\nExporting up to that checkpoint, for an investigation.\n", err)
				signed, err = callAPI[audit.Checkpoint](cmd.Context(), client, http.MethodGet, "/v1/audit/checkpoint", nil)
			}
			if err != nil {
				return err
			}
			if err := export(cmd.Context(), client, dir, signed); err != nil {
				return err
			}
			return r.say(cmd, signed, "Exported %d events to %s.", signed.Size, dir)
		}),
	}
	cmd.Flags().StringVarP(&dir, "output", "o", "", "the `folder` for events.jsonl, checkpoint and any keys.jsonl; an earlier export there is replaced")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

// export keeps what it got even if that does not match the checkpoint, since it is then evidence of that.
func export(ctx context.Context, client *api.Client, dir string, signed audit.Checkpoint) error {
	root, err := tlog.ParseHash(signed.Root)
	if err != nil {
		return err
	}
	if err := exportKeys(ctx, client, filepath.Join(dir, evidence.KeysFile), signed.Size); err != nil {
		return err
	}
	keys := evidence.NewKeyring(evidence.KeyLines(os.DirFS(dir)))
	defer keys.Close()
	events, err := client.Open(ctx, http.MethodGet, fmt.Sprint("/v1/audit/events?size=", signed.Size), nil)
	if err != nil {
		return err
	}
	defer events.Close()
	bar := newBar(signed.Size, "Exporting", progressbar.OptionShowCount())
	defer bar.Close() //nolint:errcheck // It only draws.
	var errVerify error
	err = writeWhole(filepath.Join(dir, evidence.EventsFile), func(file *os.File) error {
		errVerify = evidence.VerifyEvents(io.TeeReader(events, io.MultiWriter(file, lineCounter{bar})), keys, tlog.Tree{N: signed.Size, Hash: root}, tlog.Tree{})
		if errors.As(errVerify, new(*fs.PathError)) || errors.Is(errVerify, api.ErrUnreachable) {
			return errVerify
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := atomic.WriteFile(filepath.Join(dir, evidence.CheckpointFile), strings.NewReader(signed.Note)); err != nil {
		return err
	}
	if errVerify != nil {
		return fmt.Errorf("the export is in %s, but the server's log contradicts its checkpoint: %w", dir, errVerify)
	}
	return nil
}

// exportKeys leaves no file if there are none.
func exportKeys(ctx context.Context, client *api.Client, path string, size int64) error {
	written, err := download(ctx, client, fmt.Sprint("/v1/audit/payload-keys?size=", size), path, io.Discard)
	if err != nil || written > 0 {
		return err
	}
	return os.Remove(path)
}

func packCommand(r *remote) *cobra.Command {
	var (
		path, agent, call, tool string
		noPayloads              bool
		from, to                = moment{}, moment{ends: true}
	)
	cmd := &cobra.Command{
		Use: "pack -o FILE", Short: "Make an evidence pack for a time range, an agent, a tool or a call tree", Args: exactly(),
		RunE: r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
			if err := refuseExisting(path); err != nil {
				return err
			}
			query := url.Values{"from": {from.String()}, "to": {to.String()}, "agent": {agent}, "call": {call}, "tool": {tool}}
			query.Set("no_payloads", strconv.FormatBool(noPayloads))
			bar := newBar(-1, "Packing", progressbar.OptionShowBytes(true))
			_, err := download(cmd.Context(), client, "/v1/audit/pack?"+query.Encode(), path, bar)
			_ = bar.Close() // It only draws.
			if err != nil {
				return err
			}
			return r.say(cmd, map[string]string{"file": path}, "Wrote %s. Its report.html is for people.", path)
		}),
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "the ZIP `file` to write")
	cmd.Flags().Var(&from, "from", "a date, a time, or how long ago, such as 24h")
	cmd.Flags().Var(&to, "to", "the same; a date includes that day")
	cmd.Flags().StringVar(&agent, "agent", "", "only what this agent did, got or is the subject of")
	cmd.Flags().StringVar(&call, "call", "", "only this call's tree")
	cmd.Flags().StringVar(&tool, "tool", "", "only this tool's actions, with their decisions and approvals")
	cmd.Flags().BoolVar(&noPayloads, "no-payloads", false, "leave out what agents and people wrote, and keep who did what and when")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}
