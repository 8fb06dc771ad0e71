package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"
	"github.com/gofrs/flock"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/parley/parley/adapters/backupfile"
	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/internal/textfile"
	api "github.com/parley/parley/sdk/go/client"
)

// backupSummary is what the commands print of a backup that they have read to its end.
type backupSummary struct {
	backupfile.Header
	File     string `json:"file"`
	Events   int64  `json:"events"`
	Checksum string `json:"checksum"`
}

func summaryOf(path string, read *backupfile.Reader) backupSummary {
	return backupSummary{read.Header, path, read.Events, read.Checksum()}
}

func backupCommand() *cobra.Command {
	var (
		path           string
		keys, keyFiles []string
	)
	cmd := &cobra.Command{
		Use:   "backup -o FILE",
		Short: "Back up the embedded log of a running server",
		Long: `Back up the embedded log of a running server.

The file has the log as it was at one moment, and gets its name only once it has
been checked. It does not hold the master key: keep that apart from it.`,
		Example: "  parley backup -o parley-$(date +%F).backup --recipient age1…",
		Args:    exactly(),
	}
	r := newRemote(cmd)
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		recipients, err := readRecipients(keys, keyFiles)
		if err != nil {
			return err
		}
		var saved *backupfile.Reader
		err = writeNew(path, func(file *os.File) error {
			body, err := client.Open(cmd.Context(), http.MethodPost, "/v1/backups", nil)
			if err != nil {
				return err
			}
			defer body.Close()
			bar := newBar(-1, "Backing up", progressbar.OptionShowBytes(true))
			defer bar.Close() //nolint:errcheck // It only draws.
			saved, err = backupfile.Save(io.MultiWriter(file, bar), body, recipients)
			if err != nil {
				return fmt.Errorf("no backup was written: %w", err)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return r.say(cmd, summaryOf(path, saved), "Backed up %d events, as of %s, to %s. To restore it you need the master key whose fingerprint is %s.",
			saved.Events, saved.Header.TakenAt.Format(time.RFC3339), path, saved.Header.Fingerprint)
	})
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `file` to write, which must not exist")
	cmd.Flags().StringArrayVarP(&keys, "recipient", "r", nil, "encrypt to this age public `key`; may be repeated")
	cmd.Flags().StringArrayVarP(&keyFiles, "recipients-file", "R", nil, "encrypt to each age public key in this `file`; may be repeated")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}

// readRecipients refuses an empty key or file, so that an unset variable cannot lead to a backup in the clear.
func readRecipients(keys, files []string) (all []age.Recipient, _ error) {
	for _, key := range keys {
		recipients, err := backupfile.ParseRecipients([]byte(key))
		if err != nil {
			return nil, fmt.Errorf("--recipient: %w", err)
		}
		all = append(all, recipients...)
	}
	listed, err := parseFiles(files, backupfile.ParseRecipients)
	return append(all, listed...), err
}

func parseFiles[T any](paths []string, parse func([]byte) ([]T, error)) (all []T, _ error) {
	for _, path := range paths {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		parsed, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, parsed...)
	}
	return all, nil
}

// writeNew is writeWhole for a large file that replaces none. Its draft has a fixed name, so a rerun clears away what a kill has left.
func writeNew(path string, write func(*os.File) error) error {
	if path == "" {
		return errors.New("-o must name a file")
	}
	draftPath := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial")
	lock := flock.New(draftPath + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	} else if !locked {
		return fmt.Errorf("another parley process is writing %s", path)
	}
	defer os.RemoveAll(lock.Path())
	defer lock.Unlock() //nolint:errcheck // The end of the process unlocks it too.
	if err := refuseExisting(path); err != nil {
		return err
	}
	_ = os.Remove(draftPath) // If it is still there, the next line says so.
	draft, err := os.OpenFile(draftPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.RemoveAll(draftPath)
	if err := errors.Join(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draftPath, path); err != nil {
		return err
	}
	return datadir.SyncFolder(filepath.Dir(path))
}
