package command

import (
	"context"
	"fmt"
	"slices"
)

// Job is work on a whole log, during which that log looks sound and is not. Its value is stored, and names its command.
type Job string

// The jobs.
const (
	NoJob   Job = ""
	CopyJob Job = "copy"
	HoldJob Job = "hold"
)

// CheckFinished refuses a log on which a job was begun and not ended, unless the caller takes that job over.
func CheckFinished(ctx context.Context, log Store, takenOver ...Job) error {
	job, err := log.Unfinished(ctx)
	if err != nil || job == NoJob || slices.Contains(takenOver, job) {
		return err
	}
	remedy := "run that command again"
	if job == CopyJob {
		remedy += ", or 'parley log hold --partial' if its source is lost"
	}
	return fmt.Errorf("a 'parley log %s' did not finish on this log; %s", job, remedy)
}
