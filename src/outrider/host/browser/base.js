// What the other files share. They only display what the sidecar sends, and ask it for changes.
const React = require('react')
const UI = require('@deepseek-ai/dsh-client-ui-primitives')
const { Fragment, useEffect, useId, useRef, useState, useSyncExternalStore } = React
const h = React.createElement

const RETRY = 3000
/** Each file adds the parts of the page that it draws: { what, needs, start(ctx) }. */
const parts = []
let host, t

// dsh's page waits for a network before it connects, even to a server on this machine.
if (['127.0.0.1', 'localhost', '[::1]'].includes(location.hostname)) {
  Object.defineProperty(navigator, 'onLine', { get: () => true, configurable: true })
  const online = () => dispatchEvent(new Event('online'))
  addEventListener('offline', () => setTimeout(online))
  online()
}

/** A plugin that throws here, or names a missing service at its top level, takes dsh's page down. */
function apply(ctx) {
  const guarded = (what, start) => async scope => {
    try {
      await start(scope)
    } catch (error) {
      console.warn(`Outrider: ${what} switched off:`, error)
    }
  }
  ctx.inject(['slots', 'locale', 'connection', 'remote'], guarded('every part', scope => {
    host = scope
    scope.effect(() => scope.locale.register('outrider', TEXTS))
    t = scope.locale.bind('outrider')
    scope.effect(() => {
      const style = document.head.appendChild(document.createElement('style'))
      style.textContent = STYLE
      return () => style.remove()
    })
    for (const { what, needs = [], start } of parts) scope.inject(needs, guarded(what, start))
  }))
}

class Contained extends React.Component {
  state = {}
  static getDerivedStateFromError = error => ({ error })
  render() {
    const { error } = this.state
    return error ? h(Problem, { text: t('broken', { error: error.message }) }) : this.props.children
  }
}

function place(ctx, name, options, Component) {
  const Placed = props => h(Contained, null, h(Component, props))
  ctx.slots.inject(name, () => ctx.slots.register({ name, locale: 'outrider', ...options }, Placed))
}

async function ask(method, params = {}, session = null) {
  const args = { method, params, chat: session }
  const reply = await host.connection.rpc.call('/api', 'outriderApi/call', { args })
  if (!reply.ok) throw new Error(reply.error.message)
  if (reply.value.error !== undefined) throw new Error(reply.value.error)
  return reply.value.value
}

/** One stream of views for each chat and mode, however many components show it. */
const feeds = new Map()
const NO_FEED = { subscribe: () => () => {}, state: {} }

function feedOf(key, session) {
  if (feeds.has(key)) return feeds.get(key)
  const listeners = new Set()
  let stream
  const feed = {
    state: {},
    subscribe(listener) {
      if (listeners.add(listener).size === 1) {
        follow()
        addEventListener('focus', follow) // the user may have edited files or settings meanwhile
      }
      return () => {
        listeners.delete(listener)
        if (listeners.size) return
        stream.abort()
        removeEventListener('focus', follow)
      }
    },
  }
  async function follow() {
    stream?.abort()
    const { signal } = (stream = new AbortController())
    while (!signal.aborted) {
      try {
        const args = { chat: session }
        for await (const state of host.remote.openRemoteStream('outriderApi/watch', { args }, signal)) {
          feed.state = state
          for (const listener of listeners) listener()
        }
      } catch {
        // dsh itself shows that the server is away.
      }
      await new Promise(resume => setTimeout(resume, RETRY))
    }
  }
  feeds.set(key, feed)
  return feed
}

/** { session, view, error } for the chat that a slot is in. `session` is unset in dsh's own modes. */
function useChat({ sessionId, useSessions }) {
  const key = useSessions(({ byId }) => {
    let row = byId[sessionId]
    while (row?.origin === 'subagent' && byId[row.parentId]) row = byId[row.parentId]
    const mode = row?.projectionValues?.agentPreset
    return MODES.includes(mode) ? `${mode} ${row.id}` : ''
  })
  const session = key.split(' ')[1]
  const feed = session ? feedOf(key, session) : NO_FEED
  return { session, ...useSyncExternalStore(feed.subscribe, () => feed.state) }
}

/** Runs one request at a time, and keeps its result or its error to show. */
function useRequest() {
  const [state, setState] = useState({})
  async function run(request, name = true) {
    setState({ busy: name })
    try {
      setState({ done: name, value: await request() })
    } catch (error) {
      setState({ error: error.message })
    }
  }
  return { ...state, run, clear: () => setState({}) }
}

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 })
const dollars = amount => `$${amount.toFixed(amount >= 1 || amount === 0 ? 2 : 4)}`
const tokensOf = usage => compact.format(usage.input_tokens + usage.output_tokens)
const cacheOf = usage => `${Math.round((100 * usage.cached_tokens) / (usage.input_tokens || 1))}%`
const costOf = usage =>
  usage.cost_usd === null ? t('unpriced') : dollars(usage.cost_usd) + (usage.unpriced_tokens ? '+' : '')
const shortModel = name => name.replace(/^deepseek-official\//, '')

const ICONS = {
  team: 'M6 7.5a2.25 2.25 0 1 0 0-4.5 2.25 2.25 0 0 0 0 4.5ZM1.8 13.2a4.2 4.2 0 0 1 8.4 0M10.5 3.2a2.25 2.25 0 0 1 0 4.1M12 9.6a4.2 4.2 0 0 1 2.3 3.6',
  role: 'M8 7.5A2.5 2.5 0 1 0 8 2.5a2.5 2.5 0 0 0 0 5ZM3.2 13.7a4.8 4.3 0 0 1 9.6 0',
  edit: 'M2.5 13.5 3 10.7l7.8-7.8 2.3 2.3L5.3 13Z',
  stop: 'M4.5 4.5h7v7h-7Z',
  undo: 'M5.5 3 2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7',
  down: 'm4 6 4 4 4-4',
  up: 'm4 10 4-4 4 4',
  remove: 'm4 4 8 8m0-8-8 8',
  completed: 'm3.5 8.5 3 3 6-7',
  in_progress: 'M3 8h10M9 4l4 4-4 4',
  pending: 'M8 12.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9Z',
  blocked: 'M6 4v8m4-8v8',
}

const Icon = ({ name, size = 14 }) =>
  h('svg', { className: `or-icon or-icon-${name}`, width: size, height: size, viewBox: '0 0 16 16', 'aria-hidden': true },
    h('path', { d: ICONS[name] }))

const Button = ({ look = 'outline', icon, children, ...props }) =>
  h('button', { type: 'button', className: `or-button or-${look}`, ...props }, icon && h(Icon, { name: icon }), children)

const IconButton = ({ label, ...props }) => h(Button, { look: 'round', title: label, 'aria-label': label, ...props })

const Badge = ({ state, children, ...props }) =>
  h('span', { className: 'or-badge', 'data-state': state, ...props }, children ?? t(`state.${state}`))

const Problem = ({ text }) => (text ? h('p', { className: 'or-problem', role: 'alert' }, text) : null)

const Meter = ({ value, max, label, tone }) =>
  h('div', { className: 'or-meter', 'data-tone': tone, role: 'progressbar', 'aria-label': label, 'aria-valuenow': value, 'aria-valuemax': max },
    h('div', { style: { width: `${Math.min(100, (100 * value) / max)}%` } }))

/** `rows` are { key, cells }. The columns from `numbers` on are aligned as numbers. */
function Table({ label, headings, rows, numbers }) {
  const cells = (tag, values) =>
    values.map((value, n) => h(tag, { key: n, className: n >= numbers ? 'or-number' : undefined }, value))
  return h('table', { className: 'or-table', 'aria-label': label },
    h('thead', null, h('tr', null, cells('th', headings))),
    h('tbody', null, rows.map(row => h('tr', { key: row.key }, cells('td', row.cells)))))
}
