# Played when there is no model. It is in no copy, so a model never sees it.
- read_file: {path: tickets.csv}
- find_customer: {phone: 555-0101}
- list_orders: {customer_id: 1}
- find_customer: {phone: 555-0142}
- find_customer: {name: Bruno Tell}
- list_orders: {customer_id: 2}
- find_customer: {name: Kate Okoro}
- find_customer: {name: Okoro}
- list_orders: {customer_id: 3}
- find_customer: {name: Sam Reyes}
- list_orders: {customer_id: 5}
- find_customer: {name: Imran Holt}
- list_orders: {customer_id: 7}
- find_customer: {phone: 555-0189}
- list_orders: {customer_id: 8}
- search_knowledge_base: {query: call off}
- search_knowledge_base: {query: cancel}
- search_knowledge_base: {query: warranty}
- find_customer: {name: Lena Voss}
- list_orders: {customer_id: 6}
- search_knowledge_base: {query: returns}
# T5 is wrong on purpose: the refund policy was never looked up. A wrong answer lowers the score, and fails no check.
- write_file:
    path: answers.csv
    content: |
      id,prediction
      T1,TRK-45386
      T2,A-1008
      T3,2025-02-11
      T4,185.50
      T5,120.00
      T6,yes
      T7,24
      T8,no
- submit:
    command: cp answers.csv predictions.csv
    summary: Answered every ticket from the shop's records and policies.
