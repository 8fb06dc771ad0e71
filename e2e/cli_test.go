package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Each script has a server of its own, which it finds as a user would: by its data folder.
func TestCommandLine(t *testing.T) {
	scripts, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(scripts) == 0 {
		t.Fatal("no scripts: ", err)
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			s := serve(t)
			testscript.Run(t, testscript.Params{
				Files:               []string{script},
				RequireExplicitExec: true,
				Setup: func(env *testscript.Env) error {
					env.Vars = append(env.Vars, promptExit, "PARLEY_URL="+s.url, "PARLEY_DATA="+s.dir,
						"PATH="+filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					// keep NAME puts the last standard output in a variable.
					"keep": func(ts *testscript.TestScript, _ bool, args []string) {
						ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
					},
					// authorize TOKEN BODY asks as an agent, and sets APPROVAL and HASH.
					"authorize": func(ts *testscript.TestScript, _ bool, args []string) {
						answer := holder{s, "", args[0]}.ok("POST /v1/authorize", args[1])
						ts.Setenv("APPROVAL", answer.Get("approval.id").Str)
						ts.Setenv("HASH", answer.Get("action_hash").Str)
					},
					// keep-key-id NAME puts the id inside the last printed token in a variable.
					"keep-key-id": func(ts *testscript.TestScript, _ bool, args []string) {
						ts.Setenv(args[0], strings.Split(ts.ReadFile("stdout"), "_")[1])
					},
				},
			})
		})
	}
}
