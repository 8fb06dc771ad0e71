package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/internal/modelmock"
)

// repositoryWithAChange has the branch main, and the branch discount that changes it.
func repositoryWithAChange(t *testing.T) string {
	dir := t.TempDir()
	git := exec.CommandContext(t.Context(), "sh", "-ec", `
		git init -q -b main
		echo 'echo $(( $1 - $2 ))' > price.sh; git add .; git commit -qm Price
		git checkout -qb discount
		echo 'echo $(( $1 + $2 ))' > price.sh; git commit -qam Discount
		git checkout -q main`)
	git.Dir, git.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=Ada", "GIT_COMMITTER_NAME=Ada", "EMAIL=ada@example.com",
	}
	output, err := git.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return dir
}

func TestExampleReview(t *testing.T) {
	t.Parallel()
	r := &codingRig{server: newHost(t), coder: smallCoder, mock: modelmock.New()}
	repository := repositoryWithAChange(t)
	r.script(r.shell("sh price.sh 10 3; touch litter"),
		`{"summary":"The discount is added.","findings":[{"file":"price.sh","line":1,"problem":"10 less 3 gives 13","blocks":true}]}`)
	env := coderEnv(t, r.coder, r.mock)
	r.server.env = append(r.server.env, "PATH="+env["PATH"])
	r.start()
	r.install("review", "REVIEW_REPOSITORY="+repository, "REVIEW_MODEL="+r.model,
		"ANTHROPIC_API_KEY="+modelKey, "ANTHROPIC_BASE_URL="+env["ANTHROPIC_BASE_URL"])

	id := r.admin().call("review.review", `{"base":"main","head":"discount"}`)
	asked := r.decide("approve").Get("action.parameters")
	assert.Equal(t, "sh price.sh 10 3; touch litter", asked.Get("command").Str)

	assert.Equal(t, `[false,"price.sh",2,32]`, r.outcome(id).at("result.[approved,findings.0.file,turns,tokens]"))
	assert.Contains(t, r.heard(), `+echo $(( $1 + $2 ))`, "the model is given the diff")
	assert.Equal(t, "Result: 13", strings.TrimSpace(r.requests()[1].Results[0]), "the command ran on the change")
	assert.NoFileExists(t, filepath.Join(repository, "litter"))
	assert.NoDirExists(t, asked.Get("dir").Str)

	refused := r.outcome(r.admin().call("review.review", `{"base":"--output=litter"}`))
	assert.Contains(t, refused.Get("error.message").Str, `"--output=litter" names no commit`)
}
