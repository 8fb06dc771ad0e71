name: refunds
version: "1.0.0"
description: Turns Stripe's fraud warnings into refunds that wait for your approval, and needs no key to try.
build: [go, build, -o, agent, .]
run: [./agent]
secrets:
  - name: STRIPE_WEBHOOK_SECRET
    description: The signing secret of your webhook at Stripe. Without it, only samples get in.
    optional: true
  - name: STRIPE_API_KEY
    description: A key that can read charges and make refunds. Without it, both are pretended.
    optional: true
  - name: OPENAI_API_KEY
    description: Lets a model judge each warning. Without it, a refund is proposed for every one.
    optional: true
env:
  MODEL: gpt-5-mini
  OPENAI_BASE_URL: ""
  STRIPE_BASE_URL: ""
