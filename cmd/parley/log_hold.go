package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/adapters/esdb"
	"github.com/parley/parley/cmd/parley/node"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/handlers/command"
)

const erasedMayBeBack = "Whatever was erased after the backup may be BACK. To prevent that, hold with --erasures; or else ask for each erasure again.\n"

func holdLogCommand() *cobra.Command {
	var (
		out               printer
		hold              node.Hold
		backupAt          moment
		keyFile, erasures string
	)
	cmd := &cobra.Command{
		Use:   "hold PLACE --backup-at TIME",
		Short: "Hold the open work in a log that was put back by other means than parley restore",
		Long: `Hold the open work in a log that was put back by other means than parley restore.

PLACE is a data folder or an esdb:// URL. No server may be using it. If the
command is interrupted, a server refuses the log until you have run it again.

An erasable log needs its master key: from --key-file, or else PARLEY_KEY, or
else master.key in the data folder. For a copy, give all the keys of its source.`,
		Example: "  parley log hold 'esdb://127.0.0.1:2113?tls=false' --backup-at 2027-03-01T02:00:00Z",
		Args:    exactly("PLACE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := fromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if backupAt.After(time.Now()) {
				return errors.New("--backup-at must be a time in the past")
			}
			if cmd.Flags().Changed("erasures") {
				list, err := os.Open(erasures)
				if err != nil {
					return err
				}
				defer list.Close() //nolint:errcheck // It is only read.
				hold.Erasures = rereadErasures(list)
			}
			show, finish := shareBar("Holding open work")
			hold.BackupAt, hold.Progress = backupAt.UTC(), show
			hold.MasterKey = func() (access.MasterKey, error) { return masterKeyOfLog(args[0], keyFile) }
			return node.WithLog(cmd.Context(), args[0], hold.Mesh, true, func(log command.Store) error {
				done, err := hold.Run(cmd.Context(), log)
				finish()
				if err != nil {
					return err
				}
				return out.text(cmd, done, describeKey(done.LaterKey)+describeErased(done.Restored, hold.Erasures != nil, erasedMayBeBack)+describeSettled(done)+describeHeld(done.Held))
			})
		},
	}
	cmd.Flags().StringVar(&hold.Mesh, "mesh", defaultMesh, "the mesh whose work to hold (PARLEY_MESH)")
	cmd.Flags().BoolVar(&hold.Partial, "partial", false, "accept a copy that did not finish, and whose source is lost, as far as it has got")
	cmd.Flags().StringVar(&keyFile, "key-file", "", "a `file` with the master key, for an erasable log")
	cmd.Flags().StringVar(&erasures, "erasures", "", erasuresUsage)
	cmd.Flags().Var(&backupAt, "backup-at", "when the backup was taken: a date, a time, or how long ago, such as 24h")
	out.addFlag(cmd.Flags())
	cobra.CheckErr(cmd.MarkFlagRequired("backup-at"))
	return cmd
}

func masterKeyOfLog(place, keyFile string) (access.MasterKey, error) {
	if keyFile != "" {
		key, _, err := readMasterKeyFile(keyFile)
		return key, err
	}
	if esdb.IsURL(place) {
		return presentMasterKey("")
	}
	return presentMasterKey(datadir.Dir(place).MasterKeyFile())
}

// rereadErasures begins at the start of the file each time.
func rereadErasures(file io.ReadSeeker) node.ErasureList {
	return func(yield func(erasure.ErasureListLine, error) bool) {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			yield(erasure.ErasureListLine{}, fmt.Errorf("it is read twice, so it must be a file: %w", err))
			return
		}
		readErasures(file)(yield)
	}
}

func describeSettled(done node.Held) (text string) {
	if done.Unlisted > 0 {
		text += fmt.Sprintf("Payloads that later erasures have reached already, which is now on the record: %d. That may be only a PART of an erasure, "+
			"and a new search cannot find the rest of a call or an action whose text is gone. Hold with a list that has those erasures, "+
			"or else erase what is left with --call or --event; 'parley erasures export' names the events that are gone.\n", done.Unlisted)
	}
	if done.AwaitsScavenge {
		text += "The log " + keepsOldKeys + "\n"
	}
	return text
}
