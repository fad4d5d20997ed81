// The small pieces that every part is made of. Text only ever reaches the page as React children.
import { createElement } from 'react'
import { t } from './host.js'
import { Icon } from './icons.js'

export const h = createElement

const styled = tag => (className, ...children) => h(tag, { className }, ...children)
export const div = styled('div')
export const span = styled('span')
export const p = styled('p')
export const small = styled('small')

/** A disabled button stays in the tab order, so the keyboard keeps its place after pressing it. */
export function Button({ look = 'outline', icon, disabled, onClick, children, ...rest }) {
  const props = {
    type: 'button',
    className: `or-button or-${look}`,
    'aria-disabled': Boolean(disabled),
    onClick: disabled ? event => event.preventDefault() : onClick,
    ...rest,
  }
  return h('button', props, icon && h(Icon, { name: icon }), children)
}

export const IconButton = ({ label, ...rest }) =>
  h(Button, { look: 'round', title: label, 'aria-label': label, ...rest })

export function Badge({ state, children, ...rest }) {
  const props = { className: 'or-badge', 'data-state': state, ...rest }
  return h('span', props, children ?? t(`state.${state}`))
}

export const Problem = ({ text }) =>
  text ? h('p', { className: 'or-problem', role: 'alert' }, text) : null

/** One line that is cut to fit, with the whole of it as the tooltip. */
export const clipped = (className, text) =>
  h('span', { className: `or-clip ${className}`, title: text }, text)

export function Meter({ value, max, label, warn }) {
  const meaning = { 'aria-label': label, 'aria-valuenow': value, 'aria-valuemax': max }
  return h('div', { className: 'or-meter', 'data-warn': warn, role: 'progressbar', ...meaning },
    h('div', { style: { width: `${Math.min(100, (100 * value) / max)}%` } }))
}

/** A box that folds up. `summary` lists what its first line holds. */
export const Card = ({ summary, children, ...rest }) =>
  h('details', { className: 'or-card', ...rest },
    h('summary', { className: 'or-line' }, ...summary, h(Icon, { name: 'down' })),
    children)

/** `columns` name texts and `rows` are { key, cells }. From `numbers` on, they align as numbers. */
export function Table({ label, columns, rows, numbers }) {
  const cells = (tag, values) =>
    values.map((value, n) => {
      const className = n < numbers ? '' : 'or-number'
      return h(tag, { key: n, className, 'data-label': t(columns[n]) }, value)
    })
  return h('table', { className: 'or-table', 'aria-label': label },
    h('thead', null, h('tr', null, cells('th', columns.map(key => t(key))))),
    h('tbody', null, rows.map(row => h('tr', { key: row.key }, cells('td', row.cells)))))
}
