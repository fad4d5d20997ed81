// The prompt for an approval, in place of the composer, and the card of a proposed plan.
import { MarkdownText } from '@deepseek-ai/dsh-client-ui-primitives'
import { useEffect, useId, useState } from 'react'
import { Badge, Button, Card, clipped, div, h, p, Problem, span } from './elements.js'
import { useChat } from './feed.js'
import { ask, t } from './host.js'
import { useRequest } from './request.js'
import { place } from './slots.js'

const LINE_KINDS = { '+': 'added', '-': 'removed', '@': 'hunk' }

function Markdown({ text }) {
  const copy = { copyLabel: t('approval.copy'), copiedLabel: t('approval.copied') }
  return h(MarkdownText, { text, labels: { code: copy, footnotes: t('approval.footnotes') } })
}

function Detail({ detail, language }) {
  if (language === 'markdown') return h(Markdown, { text: detail })
  const kind = line => (language === 'diff' ? LINE_KINDS[line[0]] : undefined)
  const lines = detail.replace(/\n$/, '').split('\n')
  return h('pre', { className: 'or-diff' },
    lines.map((line, n) => h('span', { key: n, 'data-line': kind(line) }, `${line}\n`)))
}

/** The prompt takes the keyboard's place with it when it goes. */
function backToComposer() {
  requestAnimationFrame(() => {
    if (document.activeElement !== document.body) return
    document.querySelector('[data-composer-card] [contenteditable=true]')?.focus()
  })
}

function Prompt(props) {
  const { session } = useChat(props)
  const [{ id, outriderApproval }] = props.matched.questions
  const { text, reason, covers, choices, ...shown } = outriderApproval
  const [custom, setCustom] = useState('')
  const request = useRequest()
  const title = useId()
  useEffect(() => backToComposer, [])
  const answer = selected =>
    request.run(() => props.matched.answer({ answers: [{ id, selected, custom }] }))
  const button = (choice, n) => {
    const label = t(`approval.${choice.name}`)
    const options = { look: n ? 'outline' : 'primary', onClick: () => answer([choice.answer]) }
    return h(Button, { key: n, ...options }, label)
  }
  const words = {
    value: custom,
    placeholder: t('approval.words'),
    'aria-label': t('approval.words'),
    onChange: event => setCustom(event.target.value),
    onKeyDown(event) {
      if (event.key === 'Enter' && !event.nativeEvent.isComposing && custom.trim()) answer([])
    },
  }
  const stop = () => request.run(() => ask('stop', { id: null }, session))
  return h('section', { className: 'or-dock or-approval', 'aria-labelledby': title },
    h('h2', { id: title, className: 'or-strong', role: 'alert' }, text),
    shown.detail && h('div', { className: 'or-asked', tabIndex: 0 }, h(Detail, shown)),
    reason && p('or-reason', span('or-quiet', t('approval.reason')), ' ', reason),
    covers.length > 0 &&
      clipped('or-quiet or-small', t('approval.covers', { what: covers.join('; ') })),
    h('input', words),
    h(Problem, { text: request.error }),
    div('or-line',
      h(Button, { look: 'plain', icon: 'stop', onClick: stop }, t('approval.stop')),
      span('or-rest'),
      choices.map(button)))
}

function planOf(block) {
  try {
    const given = JSON.parse((block.call ?? block).argsRaw)
    const { plan } = given.arguments ?? given // through the lookup tool, or not
    return typeof plan === 'string' ? plan : ''
  } catch {
    return '' // still streaming
  }
}

export function PlanCard({ block, phase }) {
  const plan = planOf(block)
  const { outcome, said } = block.meta?.proposal ?? {}
  const state = outcome ?? (phase === 'result' ? 'unanswered' : 'waiting')
  const summary = [
    span('or-strong', t('plan')),
    clipped('or-grow', plan.trim().split('\n')[0].replace(/^#+\s*/, '')),
    h(Badge, { state: state === 'approved' ? 'done' : state }, t(`proposal.${state}`)),
  ]
  return h(Card, { summary },
    h('div', { className: 'or-plan', tabIndex: 0 }, h(Markdown, { text: plan })),
    said && p('', t('proposal.said', { said })))
}

export const approvals = {
  what: 'the approval prompt',
  start(ctx) {
    const select = ({ pendingInteraction: pending }) =>
      pending?.questions?.[0]?.outriderApproval ? pending : null
    // The key keeps what was typed for one question from answering the next.
    const Keyed = props => h(Prompt, { ...props, key: props.matched.key })
    place(ctx, 'conversation.composer', { select, priority: -1 }, Keyed)
    place(ctx, 'tool.call.toolview', { key: 'exit_plan_mode', priority: -1 }, PlanCard)
  },
}
