// Putting a component into the page, so that its failure stays its own.
import { Component } from 'react'
import { h, Problem } from './elements.js'
import { host, t } from './host.js'

class Contained extends Component {
  state = {}
  static getDerivedStateFromError = error => ({ error })

  render() {
    const { error } = this.state
    return error ? h(Problem, { text: t('broken', { error: error.message }) }) : this.props.children
  }
}

/** What dsh itself shows under that key of a slot. */
export const stock = (name, key) =>
  host.ctx.slots.entries(name).find(({ options }) => options.key === key && !options.priority)
    .component

export function place(ctx, name, options, Part) {
  // The key gives each chat a state of its own.
  const Placed = props => h(Contained, { key: props.sessionId }, h(Part, props))
  ctx.slots.inject(name, () => ctx.slots.register({ name, locale: 'outrider', ...options }, Placed))
}
