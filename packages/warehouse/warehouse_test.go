package main

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/parley/parley/internal/snowflakemock"
	"github.com/parley/parley/packages/warehouse/database"
)

func settingsWith(env map[string]string) (settings, error) {
	return readSettings(func(name string) string {
		if value, isSet := env[name]; isSet || name != "WAREHOUSE_URL" {
			return value
		}
		return "postgres://reader@127.0.0.1/shop"
	})
}

func TestABadSettingIsNamed(t *testing.T) {
	for _, bad := range [][2]string{
		{"WAREHOUSE_URL", ""},
		{"WAREHOUSE_URL", "mysql://root:secret@127.0.0.1/shop"},
		{"WAREHOUSE_MAX_ROWS", "0"},
		{"WAREHOUSE_MAX_SECONDS", "30s"},
		{"WAREHOUSE_MAX_COST", "-1"},
		{"WAREHOUSE_TRUST", "high"},
		{"WAREHOUSE_MODEL", "gpt-5"},
		{"WAREHOUSE_POLL_TABLE", "orders"},
	} {
		_, err := settingsWith(map[string]string{bad[0]: bad[1]})
		require.ErrorContains(t, err, bad[0])
		assert.NotContains(t, err.Error(), "root:secret")
	}
}

func TestTheManifestHasTheProgramsDefaults(t *testing.T) {
	text, err := os.ReadFile("parley.yaml")
	require.NoError(t, err)
	var manifest struct{ Env map[string]string }
	require.NoError(t, yaml.Unmarshal(text, &manifest))
	installed, err := settingsWith(manifest.Env)
	require.NoError(t, err)
	bare, err := settingsWith(nil)
	require.NoError(t, err)
	assert.Equal(t, bare.model.Name(), installed.model.Name())
	installed.db, installed.model = bare.db, bare.model
	assert.Equal(t, bare, installed)
}

func TestARoleThatGainsRightsIsRefusedLater(t *testing.T) {
	mock := snowflakemock.Start(t)
	mock.On("SELECT 1", snowflakemock.Answer{Columns: []string{"A fixed"}})
	opened, _, err := open(mock.URL())
	require.NoError(t, err)
	db := &checkedDB{DB: opened}
	_, err = db.Run(t.Context(), database.Internal("SELECT 1"))
	require.NoError(t, err)

	mock.Grants(`ROLE "READER"`, "DELETE TABLE ORDERS")
	_, err = db.Run(t.Context(), database.Internal("SELECT 1"))
	assert.Equal(t, database.Privileged, database.Code(err))
	assert.Len(t, mock.Executions("SELECT 1"), 1)
}

func breakdownOf(t *testing.T, rows string) database.Result {
	result := database.Result{Columns: []database.Column{{Name: "DIMENSION"}, {Name: "segment"}, {Name: "baseline_value"}, {Name: "current_value"}}}
	require.NoError(t, json.Unmarshal([]byte(rows), &result.Rows))
	return result
}

func TestABreakdownIsExact(t *testing.T) {
	for _, c := range []struct {
		rows     string
		additive bool
		want     string
	}{
		{
			`[["region","north",9007199254740993.10,9007199254740993.20],["total",null,9007199254740993.40,9007199254740993.20],["region","south",0.30,null]]`, true,
			`{"total":{"baseline":9007199254740993.40,"current":9007199254740993.20,"change":-0.20},"drivers":[` +
				`{"dimension":"region","segment":"south","baseline":0.30,"current":0,"change":-0.30,"share_percent":150.0},` +
				`{"dimension":"region","segment":"north","baseline":9007199254740993.10,"current":9007199254740993.20,"change":0.10,"share_percent":-50.0}]}`,
		},
		{
			`[["total","",2,2],["plan","a",1e-3,5],["plan","new",null,9]]`, false,
			`{"total":{"baseline":2,"current":2,"change":0},"drivers":[{"dimension":"plan","segment":"a","baseline":1e-3,"current":5,"change":4.999}]}`,
		},
		{
			`[["total","",2,2],["plan","a",2,2]]`, true,
			`{"total":{"baseline":2,"current":2,"change":0},"drivers":[{"dimension":"plan","segment":"a","baseline":2,"current":2,"change":0}]}`,
		},
	} {
		b, err := breakDown(breakdownOf(t, c.rows), c.additive)
		require.NoError(t, err)
		encoded, err := json.Marshal(b)
		require.NoError(t, err)
		assert.Equal(t, c.want, string(encoded))
	}
}

func TestAFlawedBreakdownIsRefused(t *testing.T) {
	for rows, flaw := range map[string]string{
		`[["total","",10,20],["region","north",10,40]]`:       "the segments of region do not add up",
		`[["region","north",10,20]]`:                          "0 totals",
		`[["total","",10,20]]`:                                "0 segments",
		`[["total","",null,20],["region","north",null,20]]`:   "no data in one of the periods",
		`[["total","","NaN",20],["region","north",10,20]]`:    "needs a number",
		`[["total","",1e999999,20],["region","north",10,20]]`: "needs a number",
	} {
		_, err := breakDown(breakdownOf(t, rows), true)
		require.ErrorContains(t, err, flaw, rows)
	}
	_, err := breakDown(database.Result{Truncated: true}, true)
	require.ErrorContains(t, err, "more rows")
	_, err = breakDown(database.Result{Columns: []database.Column{{Name: "sum"}}}, true)
	require.ErrorContains(t, err, "does not give the columns")
}
