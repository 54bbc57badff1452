# Written by Terraform's msb_egress_policy, for `msb run --net-conf`. Changes here are undone.
# holder: swbkd45fm467qr3o
policy: none
allow:
    - '*.wild.test'
    - api.test:any:443
deny:
    - bad.wild.test
