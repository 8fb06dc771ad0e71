package packaging

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var spellings = map[string]Source{
	"refunds":                                  {Location: "refunds"},
	"/srv/agents@2":                            {Location: "/srv/agents@2"},
	"https://git.example/a.git@v1//sub/":       {"https://git.example/a.git", "v1", "sub"},
	"https://git.example/a.git//sub@feature/x": {"https://git.example/a.git", "feature/x", "sub"},
	"ssh://git@git.example/a.git@v1":           {"ssh://git@git.example/a.git", "v1", ""},
	"git@git.example:a.git//x/../sub":          {"git@git.example:a.git", "", "sub"},
	"file:///srv/a//.":                         {Location: "file:///srv/a"},
}

func TestASourceIsSplitIntoItsRefAndSubfolder(t *testing.T) {
	for typed, want := range spellings {
		got, err := Source{Location: typed}.Normal()
		require.NoError(t, err, typed)
		assert.Equal(t, want, got)
	}
}

func TestABadSourceIsRefused(t *testing.T) {
	for source, cause := range map[Source]string{
		{}:                          "is required",
		{Location: "ext::sh -c id"}: "is not a name in the catalogue",
		{Location: "https://token@git.example/a"}:     "must not hold a login",
		{Location: "ssh://git:secret@git.example/a"}:  "must not hold a login",
		{Location: "https://git.example/a?token=x"}:   "must not hold a login or a query",
		{Location: "https://git.example/a//x/../.."}:  "leaves the source's folder",
		{Location: "https://git.example/a@--upload"}:  "is not a branch",
		{"https://git.example/a@v1", "v2", ""}:        "also given apart",
		{Location: "/srv/a", Subfolder: `..\sibling`}: "leaves the source's folder",
		{Location: "/srv/a", Subfolder: "/etc"}:       "leaves the source's folder",
		{Location: "/srv/a", Ref: "main"}:             "is only for a git URL",
		{Location: "refunds", Subfolder: "examples/"}: "is not for the catalogue",
	} {
		_, err := source.Normal()
		assert.ErrorContains(t, err, cause, source)
	}
}

func FuzzSource(f *testing.F) {
	for typed := range spellings {
		f.Add(typed, "", "")
	}
	f.Fuzz(func(t *testing.T, location, ref, subfolder string) {
		source, err := Source{location, ref, subfolder}.Normal()
		if err != nil {
			return
		}
		require.True(t, source.Subfolder == "" || filepath.IsLocal(source.Subfolder), source.Subfolder)
		require.False(t, strings.HasPrefix(source.Location, "-") || strings.HasPrefix(source.Ref, "-"), "git would take it for an option")
		again, err := source.Normal()
		require.NoError(t, err)
		require.Equal(t, source, again)
	})
}
