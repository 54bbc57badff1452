# Written by Terraform's msb_egress_policy, for `msb run --net-conf`. Changes here are undone.
policy: none
allow:
    - '*.wild.test'
    - api.test:any:443
deny:
    - bad.wild.test
