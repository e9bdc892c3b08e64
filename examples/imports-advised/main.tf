# ../imports with the advice of `repeated-import`: one apply imports them all.
# Uses the fixture provider. Make the things first: mkdir .store && touch .store/old-{0..9}
variable "n" { default = 10 }

resource "sdk_thing" "old" {
  count = var.n
  name  = "old-${count.index}"
}

import {
  for_each = range(var.n)
  to       = sdk_thing.old[each.key]
  id       = "old-${each.key}"
}
