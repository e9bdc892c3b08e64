// Takes the root module in the current directory through its life with terraform-exec, and prints
// what that library made of each step. The one argument is the executable.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/hashicorp/terraform-exec/tfexec"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	ctx, seen := context.Background(), map[string]any{}
	core := must(tfexec.NewTerraform(".", os.Args[1]))
	version, _, err := core.Version(ctx, true)
	check(err)
	seen["version"] = version.String()
	check(core.Init(ctx))
	seen["valid"] = must(core.Validate(ctx)).Valid
	seen["schemas"] = must(core.ProvidersSchema(ctx))
	check(core.Import(ctx, "sdk_thing.found", "found"))
	seen["has_changes"] = must(core.Plan(ctx, tfexec.Out("saved")))
	seen["changes"] = must(core.ShowPlanFile(ctx, "saved")).ResourceChanges
	check(core.Apply(ctx, tfexec.DirOrPlan("saved")))
	seen["outputs"] = must(core.Output(ctx))
	seen["state"] = must(core.Show(ctx)).Values
	seen["has_changes_later"] = must(core.Plan(ctx))
	_, err = core.Plan(ctx, tfexec.Var("undeclared=1"))
	seen["error"] = err.Error()
	check(core.Destroy(ctx))
	check(json.NewEncoder(os.Stdout).Encode(seen))
}
