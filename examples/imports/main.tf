# Things to import one by one: terraform import 'sdk_thing.old[0]' old-0, and so on.
# Uses the fixture provider. Make the things first: mkdir .store && touch .store/old-{0..9}
variable "n" { default = 10 }

resource "sdk_thing" "old" {
  count = var.n
  name  = "old-${count.index}"
}
