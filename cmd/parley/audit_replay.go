package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/parley/parley/adapters/evidence"
	"github.com/parley/parley/cmd/parley/node"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/projections/engine"
	api "github.com/parley/parley/sdk/go/client"
)

// replayed is what a replay took in.
type replayed struct {
	File    string    `json:"file"`
	Events  int64     `json:"events"`
	Skipped int64     `json:"skipped"`
	Last    time.Time `json:"last_recorded_at"`
}

func replayLogCommand(r *remote) *cobra.Command {
	var (
		result replayed
		until  = moment{ends: true}
	)
	run := func(cmd *cobra.Command, export string) error {
		if err := result.build(cmd.Context(), export, until.Time); err != nil {
			return err
		}
		return r.say(cmd, result, "Replayed %d events, the last of %s, into %s. Read it with 'parley query --file'.",
			result.Events, localTime(result.Last), result.File)
	}
	cmd := &cobra.Command{
		Use: "replay [EXPORT]", Short: "Build the views as they stood at a time, from the server or from an export alone", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseExisting(result.File); err != nil {
				return err
			}
			if len(args) == 1 {
				if info, err := os.Stat(args[0]); err == nil && !info.IsDir() {
					return fmt.Errorf("%s is not an export's folder; unzip an export first, and a pack cannot be replayed", args[0])
				}
				return run(cmd, args[0])
			}
			return r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
				export, err := os.MkdirTemp(filepath.Dir(result.File), ".parley-replay-")
				if err != nil {
					return err
				}
				defer os.RemoveAll(export)
				if err := fetchLog(cmd.Context(), client, export); err != nil {
					return err
				}
				return run(cmd, export)
			})(cmd, args)
		},
	}
	cmd.Flags().Var(&until, "until", "a date, which includes that day; a time; or how long ago, such as 24h (default now)")
	cmd.Flags().StringVarP(&result.File, "output", "o", "replay.db", "the SQLite `file` to write")
	return cmd
}

// fetchLog asks for the keys after the events, so that none of those lacks its own.
func fetchLog(ctx context.Context, client *api.Client, dir string) error {
	bar := newBar(-1, "Fetching", progressbar.OptionShowCount())
	defer bar.Close() //nolint:errcheck // It only draws.
	if _, err := download(ctx, client, "/v1/audit/events", filepath.Join(dir, evidence.EventsFile), lineCounter{bar}); err != nil {
		return err
	}
	_, err := download(ctx, client, "/v1/audit/payload-keys", filepath.Join(dir, evidence.KeysFile), io.Discard)
	return err
}

func (r *replayed) build(ctx context.Context, export string, until time.Time) error {
	events, err := os.Open(filepath.Join(export, evidence.EventsFile))
	if err != nil {
		return err
	}
	defer events.Close() //nolint:errcheck // It is only read.
	keys := evidence.NewKeyring(evidence.KeyLines(os.DirFS(export)))
	defer keys.Close()
	bar := newBar(-1, "Replaying", progressbar.OptionShowCount())
	defer bar.Close() //nolint:errcheck // It only draws.
	records := func(yield func(event.Record, error) bool) {
		for line, err := range evidence.Lines(io.TeeReader(events, lineCounter{bar})) {
			var (
				record   event.Record
				recorded time.Time
			)
			if err == nil {
				record, recorded, err = openLine(line, keys)
			}
			if err != nil {
				yield(event.Record{}, fmt.Errorf("event %d cannot be read: %w", r.Events+1, err))
				return
			}
			if !until.IsZero() && recorded.After(until) {
				return
			}
			r.Events, r.Last = r.Events+1, recorded
			if !yield(record, nil) {
				return
			}
		}
	}
	return writeWhole(r.File, func(file *os.File) (err error) {
		r.Skipped, err = engine.Build(ctx, records, node.Views(file.Name(), node.Warnings()))
		if err == nil && r.Events == 0 {
			err = errors.New("no event had been recorded by then")
		}
		return err
	})
}

// openLine makes a record of a line of an export, and says when it was recorded.
func openLine(line []byte, keys *evidence.Keyring) (record event.Record, recorded time.Time, err error) {
	var stamp event.Stamp
	if err := codec.DecodeStored(line, &stamp); err != nil {
		return record, recorded, err
	}
	if stamp.Stream == "" {
		return record, recorded, errors.New("it has no parleystream")
	}
	record = event.Record{Ref: stamp.Ref(), Encrypted: bytes.Clone(line)}
	record.Bytes, err = keys.Open(record.Encrypted)
	return record, stamp.Recorded, err
}
